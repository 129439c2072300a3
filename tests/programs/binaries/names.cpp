// Overloads, templates, and a loop that is only found by way of a landing pad.
#include <map>
#include <string>
#include <vector>

struct Point { double x, y; };
double area(double side) { return side * side; }
double area(const std::vector<Point> &corners) { return corners.size(); }

namespace table {
template <class T> __attribute__((noinline)) long count(const std::map<std::string, T> &rows) { return rows.size(); }
template long count(const std::map<std::string, std::vector<int>> &);
}

void risky();
void retry() {
    for (;;) {
        try {
            return risky();
        } catch (...) {
        }
    }
}
