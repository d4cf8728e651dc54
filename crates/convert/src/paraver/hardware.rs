//! Extrae's event types for hardware counters.

/// PAPI's presets go by their index, and other counters by a hash of their name.
pub fn hardware_type(name: &str) -> u32 {
    match weft_counters::presets::index_of(name) {
        Some(index) => 42_000_000 + index as u32,
        None => 44_000_000 + murmur2(name.as_bytes()) % 1_000_000,
    }
}

/// MurmurHash2, with the seed 0.
fn murmur2(bytes: &[u8]) -> u32 {
    let mix = |value: u32| value.wrapping_mul(0x5bd1_e995);
    let (words, rest) = bytes.as_chunks();
    let mut hash = bytes.len() as u32;
    for &word in words {
        let word = mix(u32::from_le_bytes(word));
        hash = mix(hash) ^ mix(word ^ word >> 24);
    }
    if !rest.is_empty() {
        hash = mix(hash ^ rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
    }
    hash = mix(hash ^ hash >> 13);
    hash ^ hash >> 15
}

#[cfg(test)]
mod tests {
    #[test]
    fn instructions_and_cycles_have_the_types_that_configurations_use() {
        let types = ["PAPI_TOT_INS", "PAPI_TOT_CYC"].map(super::hardware_type);
        assert_eq!(types, [42_000_050, 42_000_059]);
    }
}
