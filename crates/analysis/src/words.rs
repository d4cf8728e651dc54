//! Numbers as people read them.

pub use weft_read::describe_ranks as ranks;

pub(crate) fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// Three significant digits in the unit that suits: "41.2 s", "870 us".
pub fn time(seconds: f64) -> String {
    match seconds.abs() {
        unknown if unknown.is_nan() => "-".into(),
        0.0 => "0".into(),
        0.9995.. => format!("{} s", three_digits(seconds)),
        0.9995e-3.. => format!("{} ms", three_digits(seconds * 1e3)),
        0.9995e-6.. => format!("{} us", three_digits(seconds * 1e6)),
        _ => format!("{:.0} ns", seconds * 1e9),
    }
}

pub fn bytes(bytes: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power =
        (0..UNITS.len() - 1).take_while(|&n| bytes >= 1000.0 * 1024_f64.powi(n as i32)).count();
    match bytes / 1024_f64.powi(power as i32) {
        whole if power == 0 || whole.fract() == 0.0 => format!("{whole:.0} {}", UNITS[power]),
        size => format!("{} {}", three_digits(size), UNITS[power]),
    }
}

/// With thousands separated: "1,250,000".
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// "1 rank", "2,000 ranks".
pub fn plural(number: u64, noun: &str) -> String {
    let ending = if noun.ends_with("ss") { "es" } else { "s" };
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { ending })
}

/// Only MPI makes ranks of processes.
pub fn rank_noun(has_ranks: bool) -> &'static str {
    if has_ranks { "rank" } else { "process" }
}

/// "ranks 0-3", or "processes 0-3".
pub(crate) fn ranks_or_processes(
    has_ranks: bool,
    ascending: impl IntoIterator<Item = u32>,
) -> String {
    weft_read::describe_numbers(rank_noun(has_ranks), ascending.into_iter().collect())
}

/// Of a share from 0 to 1, with a decimal only where it tells.
pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    format!("{percent:.*}%", usize::from(percent != 0.0 && percent.abs() < 0.95))
}

/// The start of a sentence. Names keep their case, so only words of weft's own may be passed.
pub(crate) fn capital(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The other way round.
pub(crate) fn lower(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
}

/// "2nd", "25th".
pub(crate) fn ordinal(number: u64) -> String {
    let ending = match (number % 100, number % 10) {
        (11..=13, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    };
    format!("{}{ending}", count(number))
}

fn three_digits(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().filter(|&&limit| value.abs() < limit).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_carries_into_the_next_unit() {
        let times = [0.0, 12e-9, 0.99996e-3, 0.012_34, 9.996, 4100.2, -0.25].map(time);
        assert_eq!(times, ["0", "12 ns", "1.00 ms", "12.3 ms", "10.0 s", "4100 s", "-250 ms"]);
        let sizes = [0.0, 999.0, 1024.0, 1536.0, 1023.9 * 1024.0].map(bytes);
        assert_eq!(sizes, ["0 B", "999 B", "1 KiB", "1.50 KiB", "1.00 MiB"]);
        assert_eq!([999, 1000, 1_250_000].map(count), ["999", "1,000", "1,250,000"]);
        assert_eq!([0.0, 0.004, 0.0096, 0.58].map(percent), ["0%", "0.4%", "1%", "58%"]);
    }
}
