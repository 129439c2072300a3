//! The variables that have a fixed address.

use gimli::{AttributeValue, Operation};

use super::entry::Entry;
use crate::binary::{ElfAddress, SourceLine, Variable};

/// Those of one unit whose addresses are wanted. Damage ends the list early.
pub fn read(root: Entry, is_wanted: &(dyn Fn(u64) -> bool + Sync)) -> Vec<(ElfAddress, Variable)> {
    let mut found = Vec::new();
    let Ok(mut entries) = root.unit.raw.entries_raw(None) else { return found };
    while !entries.is_empty() {
        let entry = root.at(entries.next_offset());
        let Ok(abbreviation) = entries.read_abbreviation() else { break };
        let Some(abbreviation) = abbreviation else { continue };
        if entries.skip_attributes(abbreviation.attributes()).is_err() {
            break;
        }
        if abbreviation.tag() == gimli::DW_TAG_variable
            && let Some(address) = address_of(entry).filter(|&address| is_wanted(address))
            && let description = entry.describe()
            && let Some(name) = description.name
        {
            let declared =
                description.file.zip(description.line).map(|(file, line)| SourceLine { file: file.display(), line });
            found.push((ElfAddress(address), Variable { name: name.to_string_lossy().into_owned(), declared }));
        }
    }
    found
}

fn address_of(variable: Entry) -> Option<u64> {
    let expression = match variable.attribute(gimli::DW_AT_location)? {
        AttributeValue::Exprloc(expression) => expression,
        _ => return None,
    };
    let mut operations = expression.operations(variable.unit.raw.encoding());
    let mut address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => variable.units.dwarf.address(&variable.unit.raw, index).ok()?,
        _ => return None,
    };
    while let Some(operation) = operations.next().ok()? {
        let Operation::PlusConstant { value } = operation else { return None };
        address = address.checked_add(value)?;
    }
    Some(address)
}
