//! Derives the steps between stored samples and a target.

use std::collections::BTreeMap;

use crate::{
    Alpha, Channel, ColorSpace, Depth, Format, SampleType, Stored, Window,
    color::{self, span},
    step::{ALPHA_LANE, ColorStep, Row, Step, Table},
};

const BYTE: Depth = Depth {
    bits: 8,
    signed: false,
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
}

/// The pixels that a [`Renderer`](crate::Renderer) writes.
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

/// The stored samples cannot be turned into the target.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(String);

/// Steps, and the rows that are then interleaved.
#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub inputs: Vec<u16>,
    pub steps: Vec<Step>,
    pub scratch_rows: usize,
    pub channels: Vec<Row>,
}

/// Checks both ends, and joins them.
pub(crate) fn derive(stored: &Stored, target: Target) -> Result<(Plan, Output), PlanError> {
    let fail = |message: &str| Err(PlanError(message.into()));
    let (count, needed) = (stored.channels.len(), stored.color.channels().unwrap_or(1));
    if count < needed {
        let color = stored.color;
        return fail(&format!(
            "colour space {color} needs {needed} channels; there are {count}"
        ));
    }
    if stored
        .alpha
        .is_some_and(|alpha| !(needed..count).contains(&alpha.channel))
    {
        return fail("alpha must be one of the channels after the colours");
    }
    for channel in stored.channels {
        let depths = [channel.depth, channel.value_depth()];
        if depths.iter().any(|depth| !(1..=32).contains(&depth.bits)) {
            return fail("samples must have 1 to 32 bits");
        }
        if channel
            .palette
            .is_some_and(|column| column.values.is_empty())
        {
            return fail("a palette must have entries");
        }
    }
    let mut planner = Planner::default();
    let output = match target {
        Target {
            format: Some(format),
            window,
        } => planner.convert(stored, format, window)?,
        Target {
            window: Some(_), ..
        } => return fail("a window needs a format"),
        _ => planner.keep_values(stored)?,
    };
    Ok((planner.plan, output))
}

#[derive(Default)]
struct Planner {
    plan: Plan,
    input_of_component: BTreeMap<u16, usize>,
}

impl Planner {
    fn keep_values(&mut self, stored: &Stored) -> Result<Output, PlanError> {
        let mut depths = Vec::from_iter(stored.channels.iter().map(Channel::value_depth));
        let mut color = stored.color;
        let to_rgb = color::ycbcr_to_rgb(color, &depths).filter(|_| {
            color != ColorSpace::Ycck && depths[..3].iter().all(|depth| depth.bits <= LANE_BITS)
        });
        let converted = if to_rgb.is_some() { 3 } else { 0 };
        let bits = depths[..converted]
            .iter()
            .fold(0, |bits, depth| depth.bits.max(bits));
        depths[..converted].fill(Depth {
            bits,
            signed: false,
        });
        let sample = SampleType::holding(&depths).ok_or_else(|| {
            PlanError("no sample type holds both signed and 32-bit unsigned channels".into())
        })?;
        if let Some(matrix) = to_rgb {
            for lane in 0..3 {
                self.load(&stored.channels[lane], None, lane);
            }
            self.color_steps([ColorStep::Matrix(matrix)]);
            self.plan.channels = (0..3)
                .map(|lane| self.store(lane, bits, sample.bytes()))
                .collect();
            color = ColorSpace::Rgb;
        }
        for channel in &stored.channels[converted..] {
            let row = self.values(channel, sample.bytes());
            self.plan.channels.push(row);
        }
        Ok(Output {
            sample,
            depths,
            color,
            alpha: stored.alpha,
            warning: None,
        })
    }

    fn convert(
        &mut self,
        stored: &Stored,
        format: Format,
        window: Option<Window>,
    ) -> Result<Output, PlanError> {
        let before_alpha = stored
            .alpha
            .map_or(stored.channels.len(), |alpha| alpha.channel);
        let count = stored
            .color
            .channels()
            .unwrap_or(if before_alpha < 3 { 1 } else { 3 });
        let colors = &stored.channels[..count];
        let depths = Vec::from_iter(colors.iter().map(Channel::value_depth));
        let alpha = stored.alpha.map(|alpha| &stored.channels[alpha.channel]);
        let premultiplied = stored.alpha.is_some_and(|alpha| alpha.premultiplied);
        if let Some(window) = window {
            check_window(window, stored.color)?;
        }

        let mut warning = None;
        let profile = stored
            .profile
            .filter(|profile| profile.color().channels() == Some(count));
        let profile = profile.and_then(|profile| {
            let warn = |why| format!("the ICC profile was not applied: {why}");
            profile
                .to_srgb()
                .map_err(|why| warning = Some(warn(why)))
                .ok()
        });
        let mut steps = Vec::new();
        let to_rgb = color::ycbcr_to_rgb(stored.color, &depths).filter(|_| profile.is_none());
        steps.extend(to_rgb.map(ColorStep::Matrix));
        if let (Some(_), Some(Window { low, high })) = (to_rgb, window) {
            let top = depths.iter().copied().map(span).fold(0.0, f64::max);
            let scales = color::diagonal([top / (high - low); 3]);
            steps.push(ColorStep::Matrix(color::affine(scales, [low / top; 3])));
        }
        steps.extend(premultiplied.then_some(ColorStep::Unpremultiply(count)));
        match profile {
            Some((profile_steps, _)) => steps.extend_from_slice(profile_steps),
            None => steps.extend(color::to_srgb(stored.color, &depths, stored.lab)),
        }

        let window = window.filter(|_| to_rgb.is_none());
        let rows: Vec<Row> = if steps.is_empty() {
            colors
                .iter()
                .map(|channel| self.bytes(channel, window))
                .collect()
        } else {
            for (lane, channel) in colors.iter().enumerate() {
                self.load(channel, window, lane);
            }
            if let Some(alpha) = alpha.filter(|_| premultiplied) {
                self.load(alpha, None, ALPHA_LANE);
            }
            self.color_steps(steps);
            let lanes = profile.map_or(count.min(3), |(_, lanes)| lanes);
            (0..lanes).map(|lane| self.store(lane, 8, 1)).collect()
        };
        // Grey is the same row three times.
        self.plan.channels = rows.into_iter().cycle().take(3).collect();
        if format.alpha {
            let row = alpha.map_or(Row::Opaque, |alpha| self.bytes(alpha, None));
            self.plan.channels.push(row);
        }
        Ok(Output {
            sample: SampleType::U8,
            depths: vec![BYTE; self.plan.channels.len()],
            color: ColorSpace::Rgb,
            alpha: format.alpha.then_some(Alpha {
                channel: 3,
                premultiplied: false,
            }),
            warning,
        })
    }

    /// A row of the channel's values, unscaled, each in `bytes`.
    fn values(&mut self, channel: &Channel, bytes: usize) -> Row {
        let inputs = &mut self.plan.inputs;
        let input = *self
            .input_of_component
            .entry(channel.component)
            .or_insert_with(|| {
                inputs.push(channel.component);
                inputs.len() - 1
            });
        let depth = channel.depth;
        if let Some(column) = channel.palette {
            let mut entries = Vec::with_capacity(column.values.len() * bytes);
            for &value in column.values {
                match bytes {
                    1 => entries.push(value as u8),
                    2 => entries.extend((value as u16).to_ne_bytes()),
                    _ => entries.extend((value as u32).to_ne_bytes()),
                }
            }
            let table = Table::new(depth.bytes(), bytes, &entries);
            self.fill(|to| Step::LookUp { input, table, to })
        } else if channel.extend_sign || depth.bytes() != bytes {
            self.fill(|to| Step::Extend {
                input,
                depth,
                to,
                bytes,
            })
        } else {
            Row::Input(input)
        }
    }

    /// A row of the channel's values, scaled to fill a byte.
    fn bytes(&mut self, channel: &Channel, window: Option<Window>) -> Row {
        if channel.value_depth() == BYTE && window.is_none() {
            return self.values(channel, 1);
        }
        self.load(channel, window, 0);
        self.store(0, 8, 1)
    }

    /// Puts a channel in a lane, so that its window or full range runs from 0 to 1.
    fn load(&mut self, channel: &Channel, window: Option<Window>, lane: usize) {
        let depth = channel.value_depth();
        // A load ignores the bits above the depth.
        let from = self.values(
            &Channel {
                extend_sign: false,
                ..*channel
            },
            depth.bytes(),
        );
        let (bias, span) = match window {
            Some(Window { low, high }) => (low - depth.min() as f64, high - low),
            None => (0.0, span(depth)),
        };
        let (bias, scale) = (bias as f32, span.recip() as f32);
        self.plan.steps.push(Step::Load {
            from,
            depth,
            bias,
            scale,
            lane,
        });
    }

    fn color_steps(&mut self, steps: impl IntoIterator<Item = ColorStep>) {
        self.plan.steps.extend(steps.into_iter().map(Step::Color));
    }

    fn store(&mut self, lane: usize, bits: u8, bytes: usize) -> Row {
        self.fill(|to| Step::Store {
            lane,
            bits,
            to,
            bytes,
        })
    }

    /// Adds a step that fills a new scratch row.
    fn fill(&mut self, step: impl FnOnce(usize) -> Step) -> Row {
        self.plan.steps.push(step(self.plan.scratch_rows));
        self.plan.scratch_rows += 1;
        Row::Scratch(self.plan.scratch_rows - 1)
    }
}

fn check_window(Window { low, high }: Window, color: ColorSpace) -> Result<(), PlanError> {
    use ColorSpace::{Cmy, Cmyk, Lab, Ycck};
    if matches!(color, Cmy | Cmyk | Ycck | Lab) {
        return Err(PlanError(format!(
            "a window has no meaning in colour space {color}"
        )));
    }
    // The bounds keep every lane finite: processors differ in what they make of a NaN.
    if low.abs() <= 1e12 && high.abs() <= 1e12 && (high - low).abs() >= 1e-6 {
        return Ok(());
    }
    Err(PlanError(format!(
        "a window needs two different ends within ±1e12, not {low} and {high}"
    )))
}
