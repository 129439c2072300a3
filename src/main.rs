mod binary;

fn main() {}
