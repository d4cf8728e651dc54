//! Finds variables by what a user typed.

use std::ffi::CString;

/// Whether a name matches a shell pattern, in any letter case.
pub fn matches(pattern: &str, name: &str) -> bool {
    let (Ok(pattern), Ok(name)) = (CString::new(pattern), CString::new(name)) else { return false };
    // SAFETY: both are strings.
    unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), libc::FNM_CASEFOLD) == 0 }
}

/// Up to three names that hold what was typed or are spelt much like it, the closest first.
pub fn near_matches<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let typed = typed.trim_matches('*').to_lowercase();
    let closeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::sorensen_dice(&typed, &name) + f64::from(name.contains(&typed))
    };
    let mut near: Vec<_> =
        names.map(|name| (closeness(name), name)).filter(|n| n.0 > 0.45).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// Whether a choice of Open MPI's components, such as "ob1,cm" or "^ucx", allows this one.
pub(super) fn selects(choice: &str, component: &str) -> bool {
    let (list, excludes) = choice.strip_prefix('^').map_or((choice, false), |list| (list, true));
    list.is_empty() || list.split(',').any(|name| name.trim() == component) != excludes
}
