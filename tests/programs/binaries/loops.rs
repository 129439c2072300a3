// Iterator chains, whose loops are the standard library's. The marks are those of loops.c.
use std::hint::black_box;

#[inline(never)]
fn counted(values: &mut [f64], k: f64) {
    for i in 0..values.len() {                                            // [counted ?counted
        values[i] = values[i] * k + 1.0;                                  // @counted
    }                                                                     // counted]
}

#[inline(never)]
fn chained(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()                             // [chained ?chained @chained chained]
}

#[inline(never)]
fn visited(values: &mut [f64], k: f64) {
    values.iter_mut().for_each(|value| {                                  // [visited ?visited
        *value = *value * k - 2.0;                                        // @visited
    });                                                                   // visited]
}

fn main() {
    let values: &mut [f64] = black_box(&mut []);
    counted(values, black_box(2.0));
    visited(values, black_box(2.0));
    black_box(chained(values, black_box(values)));
}
