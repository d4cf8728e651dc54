//! The line at which a function begins. For the outlined body of an OpenMP construct that is the
//! directive's, where an ordinary lookup of its first instruction gives its first statement.

use std::borrow::Cow;
use std::collections::BTreeMap;

use addr2line::Context;
use addr2line::gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{Object, ObjectSection};

/// The line of the first row that the line table has for each address.
pub fn first_lines(file: &object::File, addresses: &[u64]) -> Option<BTreeMap<u64, u32>> {
    let load = |id: SectionId| {
        file.section_by_name(id.name()).map_or(Ok(Cow::default()), |s| s.uncompressed_data())
    };
    let sections = DwarfSections::load(load).ok()?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian));
    let context = Context::from_dwarf(dwarf).ok()?;
    let first_line = |address: u64| {
        let unit = context.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut rows = unit.line_program.clone()?.rows();
        loop {
            let (_, row) = rows.next_row().ok()??;
            if row.address() == address && row.is_stmt() && !row.end_sequence() {
                return Some((address, u32::try_from(row.line()?.get()).ok()?));
            }
        }
    };
    Some(addresses.iter().copied().filter_map(first_line).collect())
}
