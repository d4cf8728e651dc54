//! The report as one web page that needs nothing else.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};
use weft_analysis::{Analysis, Options};

use crate::index::Overlay;
use crate::query::{Index, Screen};
use crate::{Error, Viewer, assets, digest};

const COLUMNS: usize = 1_000;
/// What would end a `data:` address, or the `script` element around it.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b'#').add(b'<').add(b'?');

impl Viewer {
    /// `limited` has the options that limit the report, if any do, and the limits in words.
    pub fn html(&self, limited: Option<(&Options, &str)>) -> Result<String, Error> {
        let analyse = |options| Analysis::new(&self.trace, options)?.report();
        let part = limited.map(|(options, _)| analyse(options)).transpose()?;
        let timeline = self.index(false)?;
        let overlay = &Overlay::obtain(&self.trace, &self.threads, timeline, false)?;
        let whole = || serde_json::from_slice(overlay.report()).map_err(std::io::Error::from);
        let report: Value = part.as_ref().map_or_else(whole, |part| Ok(digest::of(part)))?;

        let window = part.map_or(0..self.trace.end, |part| {
            (part.start_s * 1e9) as u64..((part.start_s + part.elapsed_s) * 1e9) as u64
        });
        let rows = self.threads.rows.len();
        let bands = self.overview_bands();
        let screen = Screen {
            window: window.start..window.end.max(window.start + 1),
            width: COLUMNS,
            rows: (0..rows).collect(),
            by_cpu: false,
            bands,
            columns: COLUMNS,
            lanes: 0,
            counters: Vec::new(),
            bare: true,
        };
        let label = |band: usize| match self.threads.thread(&self.trace, band * rows / bands) {
            thread if thread.number == 0 => format!("rank {}", thread.rank),
            thread => format!("rank {} thread {}", thread.rank, thread.number),
        };
        let data = digest::embed(&json!({
            "trace": self.summary(),
            "limits": limited.map(|(_, words)| words),
            "report": report,
            "frame": screen.frame(Index { timeline, overlay: Some(overlay) }),
            "labels": (0..bands).map(label).collect::<Vec<_>>(),
        }));
        let (style, imports) = (assets::STYLE, import_map());
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
             script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:\">\n\
             <title>weft report</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>{style}</style>\n\
             <body class=\"report\">\n<noscript>This report needs JavaScript.</noscript>\n\
             <script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script type=\"importmap\">{imports}</script>\n\
             <script type=\"module\">import \"weft/report.js\";</script>\n"
        ))
    }
}

/// Each module as a `data:` address. Those have no folder, so imports go by the map's names.
fn import_map() -> Value {
    let entry = |(name, text): &(&str, &str)| {
        let text = text.replace("from \"./", "from \"weft/");
        let url =
            format!("data:text/javascript;charset=utf-8,{}", utf8_percent_encode(&text, ESCAPED));
        (format!("weft/{name}"), Value::from(url))
    };
    json!({ "imports": assets::SHARED.iter().map(entry).collect::<Map<_, _>>() })
}
