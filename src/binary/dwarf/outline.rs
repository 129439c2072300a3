//! The one pass over a unit's entries. It notes where functions are and what encloses them, which DWARF's entries
//! do not say of themselves.

use gimli::{DwTag, UnitOffset};

use super::Slice;

/// A function, or something that can qualify a function's name.
pub struct Landmark {
    pub offset: UnitOffset,
    pub tag: DwTag,
    parent: Option<u32>,
    pub has_code: bool,
    pub is_declaration: bool,
}

#[derive(Default)]
pub struct Outline {
    /// In the unit's order.
    pub landmarks: Vec<Landmark>,
    /// What ended the pass early.
    pub damage: Option<gimli::Error>,
}

impl Outline {
    pub fn scan(unit: &gimli::Unit<Slice>) -> Self {
        let mut outline = Self::default();
        outline.damage = outline.fill(unit).err();
        outline
    }

    fn fill(&mut self, unit: &gimli::Unit<Slice>) -> gimli::Result<()> {
        let mut entries = unit.entries_raw(None)?;
        let mut open: Vec<(isize, u32)> = Vec::new();
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            entries.skip_attributes(attributes)?;
            while open.pop_if(|(level, _)| *level >= depth).is_some() {}
            let encloses = matches!(
                tag,
                gimli::DW_TAG_namespace
                    | gimli::DW_TAG_module
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_union_type
            );
            if tag == gimli::DW_TAG_subprogram || (encloses && abbreviation.has_children()) {
                let has = |name| attributes.iter().any(|attribute| attribute.name() == name);
                let parent = open.last().map(|&(_, index)| index);
                open.push((depth, self.landmarks.len() as u32));
                let has_code =
                    tag == gimli::DW_TAG_subprogram && (has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges));
                self.landmarks.push(Landmark {
                    offset,
                    tag,
                    parent,
                    has_code,
                    is_declaration: has(gimli::DW_AT_declaration),
                });
            }
        }
        Ok(())
    }

    pub fn parent_of(&self, offset: UnitOffset) -> Option<&Landmark> {
        let index = self.landmarks.binary_search_by_key(&offset, |landmark| landmark.offset).ok()?;
        self.landmarks.get(self.landmarks[index].parent? as usize)
    }
}
