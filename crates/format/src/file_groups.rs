//! The names that stand for many files at once. All but the first may follow a directory.

pub const SYSTEM: &str = "(system files)";
/// Those beyond the number that a process names.
pub const OTHER: &str = "(other files)";
/// Those that were looked for and not found.
pub const ABSENT: &str = "(absent files)";

pub fn is_group(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| [SYSTEM, OTHER, ABSENT].contains(&name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_file_with_a_like_name_is_no_group() {
        assert!([SYSTEM, "/data/(other files)", "/(absent files)"].into_iter().all(is_group));
        assert!(!["/data/list (3 files)", "/(other files)/a", ""].into_iter().any(is_group));
    }
}
