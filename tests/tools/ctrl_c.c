/* Runs a command on a terminal, types Ctrl-C once it has printed "ready", and tells which signal it died of.
   Usage: ctrl_c COMMAND [ARGUMENT...] */
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int terminal, status;
    if (forkpty(&terminal, NULL, NULL, NULL) == 0) {
        signal(SIGINT, SIG_DFL);
        execvp(argv[1], argv + 1);
        return 127;
    }
    FILE *screen = fdopen(terminal, "r");
    for (char line[4096]; fgets(line, sizeof line, screen);)
        if (strncmp(line, "ready", 5) == 0 && write(terminal, "\3", 1) != 1) return 1;
    wait(&status);
    printf("truth signal %d\n", WIFSIGNALED(status) ? WTERMSIG(status) : 0);
    return 0;
}
