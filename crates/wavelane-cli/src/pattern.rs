//! Output names, such as `out/{stem}.png`.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use crate::{
    failure::{Failure, Result, is_dash},
    input::{Input, as_url},
};

const STEM: &str = "{stem}";

/// Whether `output` depends on the input's name.
pub fn is_pattern(output: &Path) -> bool {
    output.to_str().is_some_and(|text| text.contains(STEM))
}

/// The output of each input. No two are the same.
pub fn outputs(output: &Path, inputs: &[Input]) -> Result<Vec<PathBuf>> {
    let outputs: Vec<_> = inputs.iter().map(|input| fill(output, &input.0)).collect();
    let mut writers = HashMap::new();
    for (input, output) in inputs.iter().zip(&outputs) {
        // Links can give one file two names.
        let real = fs::canonicalize(output).unwrap_or_else(|_| output.clone());
        if let Some(other) = writers.insert(real, input) {
            let output = output.display();
            return Err(Failure::wrong_call(format!(
                "{other} and {input} would both be written to {output}"
            )));
        }
    }
    Ok(outputs)
}

fn fill(output: &Path, input: &Path) -> PathBuf {
    let Some(pattern) = output.to_str() else {
        return output.into();
    };
    let public = as_url(input).map(wavelane::public_url);
    let input = public.as_ref().map_or(input, Path::new);
    let stem = match input.file_stem() {
        _ if is_dash(input) => OsStr::new("stdin"),
        // As a folder's name in `out/{stem}/a.png`, these two would lead elsewhere.
        Some(stem) if stem != "." && stem != ".." => stem,
        _ => input.file_name().unwrap_or_default(),
    };
    let parts: Vec<_> = pattern.split(STEM).map(OsString::from).collect();
    parts.join(stem).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stem_is_put_in_as_plain_text() {
        for (input, output) in [
            ("in/a.b.jp2", "out/a.b/a.b.png"),
            ("{stem}.jp2", "out/{stem}/{stem}.png"),
            ("...jp2", "out/...jp2/...jp2.png"),
            ("https://me:word@host/a/b.jp2?key=c/d.e", "out/b/b.png"),
            ("-", "out/stdin/stdin.png"),
        ] {
            assert_eq!(
                fill("out/{stem}/{stem}.png".as_ref(), input.as_ref()),
                Path::new(output)
            );
        }
    }
}
