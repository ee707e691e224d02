//! From a decoder's rows to pixels.

use std::array;

use wavelane_math::Isa;

use crate::{
    Alpha, Channel, ColorSpace, Depth, Format, Matrix, Model, Options, PlanError, Range,
    SampleType, Scratch, Siting, Stored, Subsampling, Video, Window,
    code::Code,
    color::{Route, Space},
    kernels,
    plan::{ANY_VIDEO, NO_VIDEO, Planner, Source, check_format, refuse},
    run::{CHUNK, Chunk, PADDING},
    step::{ColorStep, Plan, Row, Step, Table},
};

/// The deepest samples that a lane holds exactly, with room to round.
const LANE_BITS: u8 = 23;

/// What to turn stored samples into.
///
/// The default interleaves their values, unscaled, in the smallest type that holds them, and
/// turns Y'CbCr into RGB.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    /// The pixel format to convert to.
    pub format: Option<Format>,
    /// With `format`: the stored values to show, in place of their full range.
    pub window: Option<Window>,
    /// With `format`: what else the conversion needs.
    pub options: Options,
}

/// The pixels that a [`Renderer`] writes.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    /// How each sample is held.
    pub sample: SampleType,
    /// The range of each channel.
    pub depths: Vec<Depth>,
    /// The space of the first channels.
    pub color: ColorSpace,
    /// The channel that holds opacity.
    pub alpha: Option<Alpha>,
    /// Why the profile was not applied, if it should have been.
    pub warning: Option<String>,
}

/// Turns rows of planar samples into rows of pixels. The bytes are the same at every [`Isa`].
#[derive(Debug)]
pub struct Renderer {
    plan: Plan,
    output: Output,
    /// The whole pixel for each value of the only input, where that is quicker than the plan.
    pixels: Option<Table>,
    /// The same for each of four floats, with the inputs that index them.
    floats: Option<(Vec<usize>, kernels::Floats)>,
}

impl Renderer {
    /// Plans the conversion of `stored` to `target`, whose format must be one plane of whole pixels.
    pub fn new(stored: &Stored, target: Target) -> Result<Self, PlanError> {
        check(stored, target)?;
        let Some(format) = target.format else {
            return keep_values(stored).map(|(plan, output)| Self::with(stored, plan, output));
        };
        if format.shapes().len() > 1 || format.subsampling != Subsampling::S444 {
            return refuse(format!("{format} is not one plane of whole pixels"));
        }
        let planes = Self::for_planes(stored, format, target, true)?;
        Ok(planes
            .into_iter()
            .flatten()
            .next()
            .expect("there is one plane"))
    }

    /// A renderer for each plane of the target's format, if none needs the channels of another.
    ///
    /// Nothing is resampled: the rows of each plane's inputs must already have its size.
    pub fn planes(stored: &Stored, target: Target) -> Result<Option<Vec<Self>>, PlanError> {
        check(stored, target)?;
        match target.format {
            Some(format) => Self::for_planes(stored, format, target, false),
            None => refuse("planes need a format"),
        }
    }

    fn for_planes(
        stored: &Stored,
        format: Format,
        target: Target,
        may_mix: bool,
    ) -> Result<Option<Vec<Self>>, PlanError> {
        let (source, warning) = source(stored, target.window);
        let video = match target.options.video {
            None if format.model == Model::Video => return refuse(NO_VIDEO),
            video => video.unwrap_or(ANY_VIDEO),
        };
        let route = source.route(format, &target.options)?;
        let shapes = format.shapes();
        if !may_mix && !route.steps.is_empty() || shapes[0].luma_first.is_some() {
            return Ok(None);
        }
        let whole = Format {
            subsampling: Subsampling::S444,
            ..format
        };
        let renderers = shapes.iter().map(|shape| {
            let mut plan = Planner::convert(&source, &route, whole, video, &shape.channels);
            if plan.inputs.is_empty() {
                // A plane of constant alpha still takes its size from a component.
                plan.inputs.push(stored.channels[0].component);
            }
            let output = Output {
                sample: format.sample.held_as(),
                depths: vec![format.sample.depth(); shape.channels.len()],
                color: format.color(Some(video)),
                alpha: format.alpha_channel(),
                warning: warning.clone(),
            };
            Self::with(stored, plan, output)
        });
        Ok(Some(renderers.collect()))
    }

    fn with(stored: &Stored, plan: Plan, output: Output) -> Self {
        let mut renderer = Self {
            plan,
            output,
            pixels: None,
            floats: None,
        };
        let is_input = |channel: &&Channel| renderer.inputs() == [channel.component];
        if stored
            .channels
            .iter()
            .find(is_input)
            .is_some_and(|channel| channel.depth.bytes() == 1)
        {
            renderer.pixels = renderer.tabulate();
        }
        renderer.floats = renderer.tabulate_floats();
        renderer
    }

    /// Copies the samples of one component, which have 1, 2 or 4 bytes.
    pub fn copy(component: u16, sample_bytes: usize) -> Self {
        assert!(
            matches!(sample_bytes, 1 | 2 | 4),
            "samples of {sample_bytes} bytes"
        );
        let channels = [Channel::direct(
            component,
            Depth::unsigned(8 * sample_bytes as u8),
        )];
        Self::new(
            &Stored::new(&channels, ColorSpace::Unknown),
            Target::default(),
        )
        .expect("a single channel needs no conversion")
    }

    /// The components that it reads, each once, in the order that [`Renderer::row`] takes them.
    pub fn inputs(&self) -> &[u16] {
        &self.plan.inputs
    }

    /// The component of each channel, if all that it does is interleave their samples.
    pub fn interleaved_components(&self) -> Option<Vec<u16>> {
        let component = |row: &Row| match *row {
            Row::Input(index) => Some(self.plan.inputs[index]),
            Row::Scratch(_) => None,
        };
        self.plan.channels.iter().map(component).collect()
    }

    /// Its steps, for a back end that runs them itself.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The pixels that it writes.
    pub fn output(&self) -> &Output {
        &self.output
    }

    /// The size of one of those pixels.
    pub fn pixel_bytes(&self) -> usize {
        self.output.depths.len() * self.output.sample.bytes()
    }

    /// Fills `out`, which holds whole pixels at any alignment.
    ///
    /// Each input is a row of native-endian samples of [`Depth::bytes`], aligned for that type.
    /// It has a sample for each pixel of `out`, and then at least 64 more bytes of any value.
    pub fn row(&self, isa: Isa, scratch: &mut Scratch, inputs: &[&[u8]], out: &mut [u8]) {
        if let Some(pixels) = &self.pixels {
            return kernels::look_up(isa, pixels, inputs[0], out);
        }
        let Plan {
            steps, channels, ..
        } = &self.plan;
        let (bytes, pixel_bytes) = (self.output.sample.bytes(), self.pixel_bytes());
        let pack = |scratch: &Scratch, skip: usize, out: &mut [u8]| {
            let row = |c: usize| scratch.row(channels[c], inputs, skip * bytes);
            kernels::interleave(isa, channels.len(), bytes, row, out);
        };
        if steps.is_empty() {
            return pack(scratch, 0, out);
        }
        scratch.prepare(&self.plan);
        if let Some((indices, floats)) = &self.floats {
            for (index, out) in out.chunks_mut(CHUNK * pixel_bytes).enumerate() {
                let row = |c: usize| &inputs[indices[c]][index * CHUNK..];
                let codes = &mut scratch.lines[0].bytes_mut()[..out.len() / 16 * indices.len()];
                kernels::interleave(isa, indices.len(), 1, row, codes);
                floats.run(isa, codes, out);
            }
            return;
        }
        for (index, out) in out.chunks_mut(CHUNK * pixel_bytes).enumerate() {
            let chunk = Chunk {
                skip: index * CHUNK,
                width: out.len() / pixel_bytes,
                ..Chunk::default()
            };
            scratch.run(isa, steps, inputs, chunk);
            pack(scratch, chunk.skip, out);
        }
    }

    /// Runs the plan on all 256 values of a lone input, if that costs more than a look-up.
    fn tabulate(&self) -> Option<Table> {
        let is_slow = |step: &Step| match step {
            Step::LookUp { table, .. } => table.len > 64 || table.entry_bytes > 1,
            Step::Color(step) => matches!(step, ColorStep::Curve(..) | ColorStep::Grid(_)),
            _ => false,
        };
        let pixel_bytes = self.pixel_bytes();
        if pixel_bytes > 4 || !self.plan.steps.iter().any(is_slow) {
            return None;
        }
        let mut pixels = vec![0; 256 * pixel_bytes];
        self.row(
            Isa::best(),
            &mut Scratch::default(),
            &[&codes()],
            &mut pixels,
        );
        Some(Table::new(1, pixel_bytes, &pixels))
    }

    /// Runs the plan on all 256 values, if it takes each colour from a byte through an sRGB curve.
    fn tabulate_floats(&self) -> Option<(Vec<usize>, kernels::Floats)> {
        let (mut input_of_row, mut is_curved) = (vec![None; self.plan.scratch_rows], false);
        for step in &self.plan.steps {
            match *step {
                Step::Load {
                    from: Row::Input(input),
                    how,
                    to,
                    ..
                } if how.bytes() == 1 => input_of_row[to] = Some(input),
                Step::Color(ColorStep::DecodeSrgb(_) | ColorStep::EncodeSrgb(_)) => {
                    is_curved = true
                }
                Step::Fill { .. } => {}
                _ => return None,
            }
        }
        if !is_curved || self.plan.channels.len() != 4 || self.output.sample != SampleType::F32 {
            return None;
        }
        // Only the last channel may be constant.
        let indices = Vec::from_iter(self.plan.channels.iter().map_while(|row| match *row {
            Row::Scratch(row) => input_of_row[row],
            Row::Input(_) => None,
        }));
        if indices.len() < 3 {
            return None;
        }
        let codes = codes();
        let (inputs, mut pixels) = (vec![&codes[..]; self.inputs().len()], [[0.0; 4]; 256]);
        let out = bytemuck::cast_slice_mut(&mut pixels);
        self.row(Isa::best(), &mut Scratch::default(), &inputs, out);
        // Colours of different depths, or after alpha, do not share a table.
        let is_alike = |[r, g, b, _]: &[f32; 4]| r == g && g == b;
        let floats = kernels::Floats::new(indices.len(), &pixels);
        pixels.iter().all(is_alike).then_some((indices, floats))
    }
}

/// A row of every byte.
fn codes() -> [u8; 256 + PADDING] {
    array::from_fn(|code| code as u8)
}

impl Stored<'_> {
    /// What its colour space states, if that is Y'CbCr. A decoder repeats chroma samples, which
    /// puts each at the centre of its pixels.
    pub fn video(&self) -> Option<Video> {
        let (matrix, range) = match self.color {
            _ if self.profile.is_some() => return None,
            ColorSpace::Sycc => (Matrix::Bt601, Range::Full),
            ColorSpace::Ycbcr601 => (Matrix::Bt601, Range::Limited),
            ColorSpace::Ycbcr709 => (Matrix::Bt709, Range::Limited),
            _ => return None,
        };
        Some(Video {
            matrix,
            range,
            siting: Siting::Center,
        })
    }
}

fn check(stored: &Stored, target: Target) -> Result<(), PlanError> {
    let (count, needed) = (stored.channels.len(), stored.color.channels().unwrap_or(1));
    let color = stored.color;
    if count < needed {
        return refuse(format!(
            "colour space {color} needs {needed} channels; there are {count}"
        ));
    }
    if stored
        .alpha
        .is_some_and(|alpha| !(needed..count).contains(&alpha.channel))
    {
        return refuse("alpha must be one of the channels after the colours");
    }
    for channel in stored.channels {
        let depths = [channel.depth, channel.value_depth()];
        if depths.iter().any(|depth| !(1..=32).contains(&depth.bits)) {
            return refuse("samples must have 1 to 32 bits");
        }
        if channel
            .palette
            .is_some_and(|column| column.values.is_empty())
        {
            return refuse("a palette must have entries");
        }
    }
    if let Some(Window { low, high }) = target.window {
        use ColorSpace::{Cmy, Cmyk, Lab, Ycck};
        if matches!(color, Cmy | Cmyk | Ycck | Lab) {
            return refuse(format!("a window has no meaning in colour space {color}"));
        }
        // The bounds keep every lane finite.
        if !(low.abs() <= 1e12 && high.abs() <= 1e12 && (high - low).abs() >= 1e-6) {
            return refuse(format!(
                "a window needs two different ends within ±1e12, not {low} and {high}"
            ));
        }
    }
    match target.format {
        Some(format) => check_format(format),
        None if target.window.is_some() => refuse("a window needs a format"),
        None if target.options.normalize.is_some() => refuse("a scale and offset need a format"),
        None => Ok(()),
    }
}

/// The colours and alpha of `stored`, and a warning if its profile is useless.
fn source<'a>(stored: &Stored<'a>, window: Option<Window>) -> (Source<'a>, Option<String>) {
    let before_alpha = stored
        .alpha
        .map_or(stored.channels.len(), |alpha| alpha.channel);
    let space = Space::stored(stored.color, before_alpha);
    let colors = stored.channels[..space.lanes()]
        .iter()
        .enumerate()
        .map(|(index, channel)| {
            (
                *channel,
                Code::stored(stored.color, stored.lab, index, channel.value_depth()),
            )
        });
    let mut source = Source::new(colors.collect(), space);
    if let Some(alpha) = stored.alpha {
        let channel = stored.channels[alpha.channel];
        source.alpha = Some((channel, Code::unit(channel.value_depth())));
        source.premultiplied = alpha.premultiplied;
    }
    let warning = stored
        .profile
        .and_then(|profile| source.use_profile(profile));
    source.window = window;
    // The window of Y'CbCr applies to its RGB.
    if let Some(window) = window.filter(|_| !matches!(source.space, Space::Ycbcr(_))) {
        for (_, code) in &mut source.colors {
            *code = code.window(window);
        }
    }
    (source, warning)
}

fn keep_values(stored: &Stored) -> Result<(Plan, Output), PlanError> {
    let mut depths = Vec::from_iter(stored.channels.iter().map(Channel::value_depth));
    let mut route = Route::new(Space::stored(stored.color, depths.len()));
    if depths.iter().take(3).all(|depth| depth.bits <= LANE_BITS) {
        route.leave_ycbcr();
    }
    let converted = if route.steps.is_empty() { 0 } else { 3 };
    let deepest = Depth::unsigned(
        depths[..converted]
            .iter()
            .fold(0, |bits, depth| depth.bits.max(bits)),
    );
    depths[..converted].fill(deepest);
    let Some(sample) = SampleType::holding(&depths) else {
        return refuse("no sample type holds both signed and 32-bit unsigned channels");
    };

    let mut planner = Planner::new();
    for (lane, channel) in stored.channels[..converted].iter().enumerate() {
        let code = Code::stored(stored.color, None, lane, channel.value_depth());
        planner.load(&(*channel, code), lane, false);
    }
    planner
        .plan
        .steps
        .extend(route.steps.into_iter().map(Step::Color));
    for (lane, channel) in stored.channels.iter().enumerate() {
        let row = match lane < converted {
            true => planner.store(
                lane,
                Code {
                    sample,
                    ..Code::unit(deepest)
                },
                false,
            ),
            false => planner.values(channel, sample.bytes()),
        };
        planner.plan.channels.push(row);
    }
    let color = if converted > 0 {
        ColorSpace::Rgb
    } else {
        stored.color
    };
    Ok((
        planner.plan,
        Output {
            sample,
            depths,
            color,
            alpha: stored.alpha,
            warning: None,
        },
    ))
}
