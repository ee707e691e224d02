//! Traced kernels of every kind, for checking what the compilers make of them without a GPU.

use std::sync::Arc;

use cubecl::prelude::*;
use wavelane_math::Mode;
use wavelane_pixel::{Converter, Format, Matrix, Options, Range, Siting, Video};

use super::TracedProgram;
use crate::{
    Function, convert, math,
    pixels::{Place, Programs},
    trace::{Code, VECTOR_BYTES, ptx},
};

const CONVERSIONS: [(&str, &str); 5] = [
    ("srgb8", "nv12"),
    ("i420", "srgb8"),
    ("yuyv", "p010"),
    ("hsva16f", "premul-rgba32f"),
    ("planar-srgb8", "planar-srgb32f"),
];

/// Each has a name, its PTX, and its form for a device with these properties.
pub fn traced_examples(properties: &Arc<DeviceProperties>) -> Vec<(String, String, TracedProgram)> {
    let both = codes(true).into_iter().zip(codes(false));
    let examples = both.map(|((name, for_cuda), (_, code))| {
        let properties = properties.clone();
        (
            name,
            ptx::write(&for_cuda),
            TracedProgram { code, properties },
        )
    });
    examples.collect()
}

fn codes(is_cuda: bool) -> Vec<(String, Arc<Code>)> {
    let mut codes = Vec::from_iter(Function::ALL.map(|function| {
        let form = math::Form {
            function,
            sources: [Some(0), Some(1), None],
            inputs: 1,
            bytes: if is_cuda { VECTOR_BYTES } else { 4 },
        };
        (
            format!("{function:?}"),
            form.write(Mode::IEEE, is_cuda).into(),
        )
    }));
    let video = Some(Video {
        matrix: Matrix::Bt709,
        range: Range::Limited,
        siting: Siting::Left,
    });
    for (from, to) in CONVERSIONS {
        let [before, after] = [from, to].map(|name| name.parse::<Format>().expect("it is named"));
        let converter = Converter::new(
            before,
            after,
            &Options {
                video,
                ..Options::default()
            },
        );
        let converter = converter.expect("it is possible");
        let planes = converter.shapes().into_iter().flatten().zip(1..);
        let places = planes.map(|(_, buffer)| Place {
            buffer,
            ..Place::default()
        });
        let recipe = convert::recipe(&converter, places.collect(), (4097, 2));
        let tasks = recipe.tasks(&Programs::new(is_cuda, before.shapes().len() == 3), 0);
        let named = tasks.into_iter().zip(["wide", "narrow"]);
        codes.extend(named.map(|(task, form)| (format!("{from}_{to}_{form}"), task.code)));
    }
    codes
}
