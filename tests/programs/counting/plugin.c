// A library whose loop runs in an ifunc resolver, in a constructor and when it is called.
static volatile long done;

__attribute__((noinline, noclone)) static void plugin_work(long n) {
    do ++done;
    while (--n);
}

static long chosen(void) {
    plugin_work(30000000);
    return done;
}

#ifdef RESOLVER
static void *resolve(void) {
    plugin_work(1001);
    return chosen;
}
static long resolved(void) __attribute__((ifunc("resolve")));
#else
#define resolved chosen
#endif

__attribute__((constructor)) static void construct(void) { plugin_work(20002); }

long plugin(void) { return resolved(); }
