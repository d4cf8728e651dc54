//! The files of `web/`, which are part of the binary.

macro_rules! files {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

pub const STYLE: &str = include_str!("../web/style.css");

/// The modules of the one-file report. The viewer uses them too.
pub const SHARED: &[(&str, &str)] = files![
    "charts.js",
    "colours.js",
    "dom.js",
    "findings.js",
    "flame.js",
    "matrix.js",
    "paint.js",
    "report.js",
    "sections.js",
    "table.js",
    "words.js"
];

const VIEWER: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "details.js",
    "gestures.js",
    "layout.js",
    "overlays.js",
    "rows.js",
    "state.js",
    "timeline.js",
    "toolbar.js"
];

/// The media type and text of a page.
pub fn find(name: &str) -> Option<(&'static str, &'static str)> {
    match name {
        "" => Some(("text/html", include_str!("../web/index.html"))),
        "style.css" => Some(("text/css", STYLE)),
        _ => SHARED
            .iter()
            .chain(VIEWER)
            .find(|file| file.0 == name)
            .map(|f| ("text/javascript", f.1)),
    }
}
