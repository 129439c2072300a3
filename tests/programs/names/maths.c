/* A loop that calls tanh. With -DLIBRARY, a stand-in for the maths library; with -DVECTORS, one for libmvec. */
#if defined VECTORS
void _ZGVbN2v_tanh(void) {}
#elif defined LIBRARY
double tanh(double x) { return x / (1 + x * x / (3 + x * x / (5 + x * x / 7))); }
#else
double tanh(double);
double in[1000], out[1000];

__attribute__((noipa)) void squash(int n) {
    for (int i = 0; i < n; i++) out[i] = tanh(in[i]);
}

int main(void) {
    for (int round = 0; round < 160000; round++) squash(1000);
}
#endif
