//! A table with typed cells, which a CSV file and a sheet of a workbook are both written from.

use rayon::prelude::*;

use super::columns::rounded;
use super::csv;

#[derive(Clone)]
pub enum Cell {
    /// What was not measured, or does not apply.
    Empty,
    /// It stays text, even where it looks like a number or a formula.
    Text(String),
    Number(f64),
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    pub fn optional_text(text: Option<impl ToString>) -> Self {
        text.map_or(Self::Empty, Self::text)
    }

    pub fn number(value: Option<f64>) -> Self {
        value.map_or(Self::Empty, |value| Self::Number(rounded(value, 7)))
    }

    pub fn line(line: Option<u32>) -> Self {
        Self::number(line.map(f64::from))
    }

    pub fn id(id: Option<usize>) -> Self {
        Self::number(id.map(|id| id as f64))
    }

    fn to_csv(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => csv::text(text),
            Self::Number(value) => value.to_string(),
        }
    }
}

pub type Cells = Vec<Cell>;

/// Its rows are made a block at a time, so that a large table is made in parallel and is never held whole.
pub struct Sheet<'a> {
    pub headings: Vec<String>,
    blocks: usize,
    block: Box<dyn Fn(usize) -> Vec<Cells> + Sync + 'a>,
}

impl<'a> Sheet<'a> {
    pub fn new(
        headings: impl IntoIterator<Item = impl ToString>,
        blocks: usize,
        block: impl Fn(usize) -> Vec<Cells> + Sync + 'a,
    ) -> Self {
        Self {
            headings: headings.into_iter().map(|heading| heading.to_string()).collect(),
            blocks,
            block: Box::new(block),
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = Cells> {
        (0..self.blocks).flat_map(|index| (self.block)(index))
    }

    pub fn to_csv(&self) -> anyhow::Result<Vec<u8>> {
        let blocks = (0..self.blocks).into_par_iter().map(|index| encode(&(self.block)(index)));
        let blocks: Vec<Vec<u8>> = blocks.collect::<Result<_, _>>()?;
        let mut bytes = encode(&[self.headings.iter().map(Cell::text).collect()])?;
        blocks.iter().for_each(|block| bytes.extend_from_slice(block));
        Ok(bytes)
    }
}

fn encode(rows: &[Cells]) -> anyhow::Result<Vec<u8>> {
    let mut writer = ::csv::Writer::from_writer(Vec::new());
    for cells in rows {
        writer.write_record(cells.iter().map(Cell::to_csv))?;
    }
    Ok(writer.into_inner()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_number_stays_a_number_and_a_name_like_it_stays_text() {
        let row =
            |index: usize| vec![vec![Cell::id(Some(index)), Cell::number(Some(-1.5)), Cell::text("-1.5"), Cell::Empty]];
        let csv = Sheet::new(["id", "change", "name", "none"], 2, row).to_csv().unwrap();
        assert_eq!(String::from_utf8(csv).unwrap(), "id,change,name,none\n0,-1.5,'-1.5,\n1,-1.5,'-1.5,\n");
    }
}
