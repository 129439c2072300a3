//! `-gsplit-dwarf`: the module keeps a skeleton unit with the line table, and a `.dwo` or `.dwp` file has the rest.

use gimli::{Dwarf, DwarfPackage, DwoId, SectionId};

use super::entry::Entry;
use super::units::Units;
use super::{Sections, Slice, as_path};
use crate::binary::Gap;
use crate::binary::elf::{DebugFiles, ElfFile};

/// Calls `read` on the root of a skeleton's other half, from the first file that has a unit with its id.
pub fn with_unit<T>(
    skeleton: Entry,
    id: DwoId,
    packages: &[Sections],
    places: &DebugFiles,
    mut read: impl FnMut(Entry) -> T,
) -> Result<T, Gap> {
    let parent = &skeleton.units.dwarf;
    for sections in packages {
        let package =
            DwarfPackage::load(|id| Ok::<_, gimli::Error>(sections.get(id)), sections.get(SectionId::DebugTypes));
        if let Ok(Some(dwarf)) = package.and_then(|package| package.find_cu(id, parent))
            && let Some(result) = read_matching(dwarf, skeleton, id, &mut read)
        {
            return Ok(result);
        }
    }
    let name = skeleton.unit.raw.dwo_name().ok().flatten().and_then(|name| skeleton.text(name));
    let name = name.map(as_path).ok_or_else(|| Gap::Corrupt("a split unit does not name its .dwo file".into()))?;
    let compiled_in = skeleton.unit.raw.comp_dir.map_or("".as_ref(), as_path);
    let mut gap = Gap::MissingDwo(compiled_in.join(name).display().to_string());
    for path in places.split_candidates(compiled_in, name) {
        let Ok(file) = ElfFile::open(&path) else { continue };
        gap = match file.damage.clone().map_or_else(|| Sections::load_split(&file), Err) {
            Ok(sections) => {
                let mut dwarf = sections.dwarf();
                dwarf.make_dwo(parent);
                match read_matching(dwarf, skeleton, id, &mut read) {
                    Some(result) => return Ok(result),
                    None => Gap::ForeignDebugFile(path.display().to_string()),
                }
            }
            Err(damage) => Gap::Corrupt(format!("{}: {damage}", path.display())),
        };
    }
    Err(gap)
}

fn read_matching<'s, 'a: 's, T>(
    dwarf: Dwarf<Slice<'s>>,
    skeleton: Entry<'_, 'a>,
    id: DwoId,
    read: &mut impl FnMut(Entry) -> T,
) -> Option<T> {
    let mut units = Units::new(dwarf, None);
    let with_id = |index| Some((index, units.peek(index).ok().filter(|unit| unit.dwo_id == Some(id))?));
    let (index, mut unit) = (0..units.count()).find_map(with_id)?;
    unit.copy_relocated_attributes(&skeleton.unit.raw);
    units.adopt(index, unit, skeleton.unit.files(&skeleton.units.dwarf).to_vec());
    units.root(index).ok().map(read)
}
