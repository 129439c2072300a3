// Stands for a crate that is vendored, and so has no path of a package.
#[inline(never)]
pub fn for_each(values: &mut [f64], body: impl Fn(&mut f64)) {
    values.iter_mut().for_each(|value| body(value));
}

pub fn squares(values: &[f64]) -> impl Iterator<Item = f64> + '_ {
    values.iter().map(|value| value * value)
}
