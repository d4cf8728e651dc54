//! Tables of text, as a terminal and a web page show them, and the ordering of their rows.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Text that many rows share.
pub type Name = Arc<str>;

/// Columns of figures, and one of names. Whoever shows it must escape the text.
pub struct Table {
    /// The first is the table's title.
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// How many more rows there are.
    pub hidden: usize,
}

pub struct Column {
    pub heading: String,
    pub is_left: bool,
}

impl Table {
    /// Keeps the first `most` of `rows`. The first column is aligned left, as is any whose heading
    /// begins with '<'.
    pub fn new<H: ToString>(
        headings: impl IntoIterator<Item = H>,
        rows: impl IntoIterator<Item = Vec<String>>,
        most: usize,
    ) -> Self {
        let column = |(at, heading): (usize, String)| Column {
            heading: heading.trim_start_matches('<').into(),
            is_left: at == 0 || heading.starts_with('<'),
        };
        let headings = headings.into_iter().map(|heading| heading.to_string());
        let mut all = rows.into_iter();
        let rows = all.by_ref().take(most).collect();
        Self { columns: headings.enumerate().map(column).collect(), rows, hidden: all.count() }
    }

    pub(crate) fn without(mut self, heading: &str) -> Self {
        if let Some(at) = self.columns.iter().position(|column| column.heading == heading) {
            self.columns.remove(at);
            self.rows.iter_mut().for_each(|row| drop(row.remove(at)));
        }
        self
    }
}

/// "MPI_Send (halo.c:40)", unless the name has its sites already.
pub fn place(name: &str, site: &Option<Name>) -> String {
    match site {
        Some(site) if !name.contains(&**site) => format!("{name} ({site})"),
        _ => name.into(),
    }
}

/// Sorts the rows so that the greatest `size` comes first, and equal ones keep their order.
pub fn greatest_first<T>(mut rows: Vec<T>, size: impl Fn(&T) -> f64) -> Vec<T> {
    /// Not generic, so that the sort is compiled once and not for each kind of row.
    fn order(sizes: Vec<f64>) -> Vec<usize> {
        let mut order: Vec<_> = (0..sizes.len()).collect();
        order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        order
    }
    weft_read::swap_into_order(order(rows.iter().map(size).collect()), |a, b| rows.swap(a, b));
    rows
}

/// Of more rows than `most`, keeps that many: the greatest and the least, in order of `size`.
pub(crate) fn extremes<T>(rows: Vec<T>, size: impl Fn(&T) -> f64, most: usize) -> Vec<T> {
    let mut rows = greatest_first(rows, size);
    rows.drain(most.div_ceil(2)..rows.len() - most / 2);
    rows
}

/// The rows of all ranks by key, those with the greatest summed `size` first.
pub fn gather<'a, T: 'a, K: Ord>(
    rows: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
    size: impl Fn(&T) -> f64,
) -> Vec<Vec<&'a T>> {
    let mut groups: BTreeMap<K, Vec<&T>> = BTreeMap::new();
    rows.into_iter().for_each(|row| groups.entry(key(row)).or_default().push(row));
    greatest_first(groups.into_values().collect(), |group| sum(group, &size))
}

pub(crate) fn sum<T>(rows: &[&T], figure: impl Fn(&T) -> f64) -> f64 {
    rows.iter().map(|row| figure(row)).sum()
}
