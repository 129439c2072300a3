// Every loop of this crate and of the library stands at a line that is marked as one.
use std::hint::black_box;

fn invert(value: &mut f64) {                                              // loop
    *value = 1.0 / *value;
}

fn main() {
    let values: &mut [f64] = black_box(&mut []);
    library::for_each(values, |value| {                                   // loop
        *value = *value * 0.5 + 1.0;
    });
    library::for_each(values, invert);
    let mut total = 0.0;
    for square in library::squares(values) {                              // loop
        total += square;
    }
    black_box(total);
}
