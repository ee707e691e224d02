//! `wavelane info`.

use std::{fmt::Write, sync::Arc};

use serde_json::{Value, json};
use wavelane::{BlockCoder, Coding, ComponentInfo, Container, Info, Resolution, UuidBox};

use crate::{
    args,
    console::{Console, is_unprintable, printable},
    failure::Result,
    input::{self, Input},
    output,
};

const METRES_PER_INCH: f64 = 0.0254;

pub fn run(args: &args::Info, console: &mut Console) -> Result<()> {
    let mut gap = "";
    for input in input::expand(&args.inputs, &input::JPEG_2000, console)? {
        match input.open().map(|image| image.info()) {
            Ok(info) if args.json => output::print(json_line(&input, &info).as_bytes())?,
            Ok(info) => {
                output::print(format!("{gap}{}", readable(&input, &info)).as_bytes())?;
                gap = "\n";
            }
            Err(failure) => console.fail(&failure),
        }
    }
    Ok(())
}

fn readable(input: &Input, info: &Info) -> String {
    let mut text = printable(&input.to_string()) + "\n";
    let mut line =
        |label: &str, value: &str| text += &format!("  {label:<13}{}\n", printable(value));

    line("Container", container(info.container));
    line("Size", &times((info.width, info.height)));
    if info.offset != (0, 0) {
        line("Offset", &format!("{}, {}", info.offset.0, info.offset.1));
    }
    let mut first = 0;
    for alike in info.components.chunk_by(ComponentInfo::eq) {
        let (component, last) = (alike[0], first + alike.len() - 1);
        let mut value = match alike.len() {
            count if count == info.components.len() => format!("{count}, "),
            1 => format!("number {first}: "),
            _ => format!("numbers {first} to {last}: "),
        };
        let sign = if component.depth.signed {
            "signed"
        } else {
            "unsigned"
        };
        value += &format!("{}-bit {sign}", component.depth.bits);
        if component.subsampling != (1, 1) {
            value += &format!(", subsampled {}", times(component.subsampling));
        }
        line(if first == 0 { "Components" } else { "" }, &value);
        first = last + 1;
    }
    let mut color = info.color.to_string();
    if let Some(entries) = info.palette_entries {
        color += &format!(", from a palette of {entries}");
    }
    if let Some(alpha) = info.alpha {
        let kind = if alpha.premultiplied {
            "premultiplied alpha"
        } else {
            "alpha"
        };
        color += &format!(", {kind} in channel {}", alpha.channel);
    }
    line("Colour", &color);
    coding_lines(&info.coding, &mut line);

    let metadata = &info.metadata;
    for (kind, resolution) in [
        ("capture", metadata.capture_resolution),
        ("display", metadata.display_resolution),
    ] {
        if let Some(Resolution { x, y }) = resolution {
            let dpi = |per_metre: f64| (per_metre * METRES_PER_INCH * 100.0).round() / 100.0;
            line(
                "Resolution",
                &format!("{} dpi ({kind})", times((dpi(x), dpi(y)))),
            );
        }
    }
    let blobs = [
        ("ICC profile", metadata.icc.as_slice()),
        ("XMP", metadata.xmp.as_slice()),
        ("EXIF", metadata.exif.as_slice()),
        ("GeoJP2", metadata.geojp2.as_slice()),
        ("XML", &metadata.xml),
    ];
    for (label, blobs) in blobs {
        blobs
            .iter()
            .for_each(|blob| line(label, &format!("{} bytes", blob.len())));
    }
    for uuid in &metadata.uuids {
        line(
            "UUID",
            &format!("{}, {} bytes", uuid_text(uuid), uuid.data.len()),
        );
    }
    metadata
        .comments
        .iter()
        .for_each(|comment| line("Comment", comment));
    info.warnings
        .iter()
        .for_each(|warning| line("Warning", warning));
    text
}

fn coding_lines(coding: &Coding, line: &mut impl FnMut(&str, &str)) {
    let wavelet = if coding.reversible {
        "5/3 (reversible)"
    } else {
        "9/7 (irreversible)"
    };
    let transform = match (coding.component_transform, coding.reversible) {
        (false, _) => "",
        (true, true) => ", after the RCT",
        (true, false) => ", after the ICT",
    };
    line("Wavelet", &format!("{wavelet}{transform}"));
    line("Levels", &coding.levels.to_string());
    line("Layers", &coding.layers.to_string());
    line("Progression", coding.progression);
    line(
        "Tiles",
        &format!(
            "{}, of size {}",
            times(coding.tiles),
            times(coding.tile_size)
        ),
    );
    let size = times(coding.block_size);
    let blocks = [
        &[block_coder(coding.block_coder), &size],
        &*coding.block_styles,
    ]
    .concat();
    line("Code-blocks", &blocks.join(", "));
    // This size is how a file says that it has no precincts.
    if coding
        .precinct_sizes
        .iter()
        .any(|&size| size != (1 << 15, 1 << 15))
    {
        let sizes: Vec<_> = coding.precinct_sizes.iter().copied().map(times).collect();
        line("Precincts", &sizes.join(", "));
    }
    if coding.profile != 0 {
        line("Profile", &format!("Rsiz {:#06x}", coding.profile));
    }
}

fn json_line(input: &Input, info: &Info) -> String {
    let (coding, metadata) = (&info.coding, &info.metadata);
    let size = |blob: &Option<Arc<[u8]>>| blob.as_ref().map(|bytes| bytes.len());
    let resolution = |resolution: Option<Resolution>| resolution.map(|r| [r.x, r.y]);
    let component = |component: &ComponentInfo| {
        json!({
            "width": component.width,
            "height": component.height,
            "depth": component.depth.bits,
            "signed": component.depth.signed,
            "subsampling": component.subsampling,
        })
    };
    let uuid = |uuid: &UuidBox| json!({"id": uuid_text(uuid), "bytes": uuid.data.len()});
    let value = json!({
        "file": input::as_url(&input.0).map_or(input.0.to_string_lossy().into(), wavelane::public_url),
        "container": container(info.container),
        "width": info.width,
        "height": info.height,
        "offset": info.offset,
        "components": Value::from_iter(info.components.iter().map(component)),
        "color": info.color.to_string(),
        "alpha": info.alpha.map(|a| json!({"channel": a.channel, "premultiplied": a.premultiplied})),
        "palette_entries": info.palette_entries,
        "coding": {
            "profile": coding.profile,
            "block_coder": block_coder(coding.block_coder),
            "reversible": coding.reversible,
            "component_transform": coding.component_transform,
            "levels": coding.levels,
            "layers": coding.layers,
            "progression": coding.progression,
            "tile_size": coding.tile_size,
            "tiles": coding.tiles,
            "block_size": coding.block_size,
            "block_styles": coding.block_styles,
            "precinct_sizes": coding.precinct_sizes,
        },
        "metadata": {
            "icc_bytes": size(&metadata.icc),
            "xmp_bytes": size(&metadata.xmp),
            "exif_bytes": size(&metadata.exif),
            "geojp2_bytes": size(&metadata.geojp2),
            "capture_pixels_per_metre": resolution(metadata.capture_resolution),
            "display_pixels_per_metre": resolution(metadata.display_resolution),
            "xml": Value::from_iter(metadata.xml.iter().map(|xml| String::from_utf8_lossy(xml))),
            "uuids": Value::from_iter(metadata.uuids.iter().map(uuid)),
            "comments": metadata.comments,
        },
        "warnings": info.warnings,
    });
    // JSON allows some control characters in strings as they are, and a terminal would obey them.
    let mut line = String::new();
    for c in value.to_string().chars() {
        if is_unprintable(c) {
            let _ = write!(line, "\\u{:04x}", u32::from(c));
        } else {
            line.push(c);
        }
    }
    line + "\n"
}

fn times<T: std::fmt::Display>((across, down): (T, T)) -> String {
    format!("{across} x {down}")
}

fn container(container: Container) -> &'static str {
    match container {
        Container::Codestream => "codestream",
        Container::Jp2 => "jp2",
        Container::Jpx => "jpx",
        Container::Jph => "jph",
    }
}

fn block_coder(coder: BlockCoder) -> &'static str {
    match coder {
        BlockCoder::Classic => "classic",
        BlockCoder::Ht => "ht",
        BlockCoder::Mixed => "mixed",
    }
}

fn uuid_text(uuid: &UuidBox) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid.id));
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}
