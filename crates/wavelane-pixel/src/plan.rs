//! Derives the steps from any source of pixels to a format.

use std::collections::BTreeMap;

use crate::{
    AlphaMode, Channel, ColorSpace, Depth, Format, Matrix, Model, Options, Profile, Range, Siting,
    Subsampling, Video, Window,
    code::Code,
    color::{Route, Space},
    step::{ALPHA_LANE, ColorStep, LANES, Plan, Resample, Row, Step, Table},
};

/// The conversion is impossible, or lacks an option.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub(crate) String);

pub fn refuse<T>(why: impl Into<String>) -> Result<T, PlanError> {
    Err(PlanError(why.into()))
}

pub fn check_format(format: Format) -> Result<(), PlanError> {
    format.fault().map_or(Ok(()), |why| {
        refuse(format!("the format is impossible: {why}"))
    })
}

/// Stands in where no step depends on it.
pub const ANY_VIDEO: Video = Video {
    matrix: Matrix::Bt601,
    range: Range::Full,
    siting: Siting::Center,
};
pub const NO_VIDEO: &str = "this conversion needs the video's matrix, range and siting";

/// Where a channel's samples come from, and what they stand for.
pub type Input<'a> = (Channel<'a>, Code);

/// The pixels that a plan starts from.
pub struct Source<'a> {
    pub colors: Vec<Input<'a>>,
    pub alpha: Option<Input<'a>>,
    pub premultiplied: bool,
    pub space: Space,
    pub subsampling: Subsampling,
    pub window: Option<Window>,
    /// A profile's way to sRGB, in place of the space's.
    profile: Option<&'a Route>,
}

impl<'a> Source<'a> {
    pub fn new(colors: Vec<Input<'a>>, space: Space) -> Self {
        Self {
            colors,
            alpha: None,
            premultiplied: false,
            space,
            subsampling: Subsampling::S444,
            window: None,
            profile: None,
        }
    }

    /// A format's channels, whose components are their places in the model.
    pub fn of(format: Format, video: Video) -> Self {
        let input = |channel: usize| {
            let code = Code::of(
                format,
                if channel < format.colors() {
                    channel
                } else {
                    3
                },
                video.range,
            );
            // The channel is as wide as its samples, whatever their depth.
            let depth = Depth::unsigned(8 * code.sample.bytes() as u8);
            (Channel::direct(channel as u16, depth), code)
        };
        let colors = (0..format.colors()).map(input).collect();
        Self {
            alpha: (format.alpha != AlphaMode::None).then(|| input(format.colors())),
            premultiplied: format.alpha == AlphaMode::Premultiplied,
            subsampling: format.subsampling,
            ..Self::new(colors, Space::of(format, video.matrix))
        }
    }

    /// Lets a profile say what the colours mean. Returns a warning if it cannot.
    pub fn use_profile(&mut self, profile: &'a Profile) -> Option<String> {
        let route = match profile.color() {
            color if color.channels() != Some(self.colors.len()) => Err("it is for other channels"),
            _ => profile.route(),
        };
        let route = match route {
            Ok(route) => route,
            Err(why) => return Some(format!("the ICC profile was not applied: {why}")),
        };
        for (_, code) in &mut self.colors {
            let Code { zero, span, .. } = Code::unit(code.depth);
            *code = Code {
                zero,
                span,
                ..*code
            };
        }
        self.space = Space::stored(ColorSpace::Unknown, self.colors.len());
        self.profile = Some(route).filter(|route| !route.steps.is_empty());
        None
    }

    /// The colour steps to a format. Grey stays in one lane for as long as it can.
    pub fn route(&self, format: Format, options: &Options) -> Result<Route, PlanError> {
        let target = Space::of(format, options.video.unwrap_or(ANY_VIDEO).matrix);
        let is_premultiplied = format.alpha == AlphaMode::Premultiplied && self.alpha.is_some();
        let (floor, mut route) = (options.alpha_floor, Route::new(self.space));
        if let Some(Window { low, high }) = self.window {
            if let Space::Ycbcr(_) = self.space {
                route.leave_ycbcr();
                let tops = self
                    .colors
                    .iter()
                    .map(|(_, code)| Code::unit(code.depth).span);
                let scale = (tops.fold(0.0, f64::max) / (high - low)) as f32;
                let offset = (-low / (high - low)) as f32;
                route.steps.extend((0..3).map(|lane| ColorStep::Scale {
                    lane,
                    scale,
                    offset,
                }));
            }
            route.steps.push(ColorStep::Clamp(self.colors.len()));
        }
        let stays = self.premultiplied
            && is_premultiplied
            && route.space == target
            && self.profile.is_none();
        if self.premultiplied && !stays {
            route.leave_ycbcr();
            route
                .steps
                .push(ColorStep::Unpremultiply(self.colors.len(), floor));
        }
        if let Some(profile) = self.profile {
            route.add(profile.steps.iter().cloned(), profile.space);
        }
        route.reach(target, options.luminance);
        if is_premultiplied && !stays {
            route
                .steps
                .push(ColorStep::Premultiply(route.space.lanes(), floor));
        }
        if let Some(normalize) = options.normalize {
            if !format.sample.held_as().is_float() || format.model == Model::Cmyk {
                return refuse("a scale and offset need a float format of up to three colours");
            }
            if format.colors() > 1 {
                route.spread();
            }
            route
                .steps
                .extend((0..format.colors()).map(|lane| ColorStep::Scale {
                    lane,
                    scale: normalize.scale[lane],
                    offset: normalize.offset[lane],
                }));
        }
        Ok(route)
    }
}

/// Builds a [`Plan`].
pub struct Planner {
    pub plan: Plan,
    input_of_component: BTreeMap<u16, usize>,
}

impl Planner {
    pub fn new() -> Self {
        Self {
            plan: Plan {
                scratch_rows: LANES,
                ..Plan::default()
            },
            input_of_component: BTreeMap::new(),
        }
    }

    /// The plan for `channels` of a format, by way of `route`.
    pub fn convert(
        source: &Source,
        route: &Route,
        format: Format,
        video: Video,
        channels: &[usize],
    ) -> Plan {
        let mut planner = Self::new();
        let mixes = !route.steps.is_empty();
        // Chroma keeps its own width unless it meets luma or the result has another.
        let (from, to) = (source.subsampling.step(), format.subsampling.step());
        let enlarges = from.0 == 2 && (mixes || to.0 == 1);
        let shrinks = to.0 == 2 && (enlarges || from.0 == 1);
        let blends = to.1 == 2 && (mixes || from.1 == 1);
        let load_color = |planner: &mut Self, lane: usize| {
            let (input, halved) = (&source.colors[lane], lane > 0 && from.0 == 2);
            if !(halved && enlarges) {
                return planner.load(input, lane, halved);
            }
            let from = planner.new_row();
            planner.load(input, from, true);
            planner.resample(Resample::Enlarge {
                from,
                to: lane,
                siting: video.siting,
            });
        };

        let is_alpha_step = |step: &ColorStep| {
            matches!(
                step,
                ColorStep::Premultiply(..) | ColorStep::Unpremultiply(..)
            )
        };
        let needs_alpha = route.steps.iter().any(is_alpha_step);
        if mixes {
            (0..source.colors.len()).for_each(|lane| load_color(&mut planner, lane));
            if let Some(alpha) = source.alpha.as_ref().filter(|_| needs_alpha) {
                planner.load(alpha, ALPHA_LANE, false);
            }
            planner
                .plan
                .steps
                .extend(route.steps.iter().cloned().map(Step::Color));
        }

        let mut rows = [None; LANES];
        for &channel in channels {
            let lane = match channel {
                _ if channel == format.colors() => ALPHA_LANE,
                _ => channel.min(route.space.lanes() - 1),
            };
            let code = Code::of(format, lane, video.range);
            let is_chroma = lane == 1 || lane == 2;
            let row = rows[lane].get_or_insert_with(|| {
                if lane == ALPHA_LANE {
                    return planner.alpha(source.alpha.as_ref(), code, needs_alpha);
                }
                if !mixes {
                    let (input, stored) = &source.colors[lane];
                    if *stored == code && !(is_chroma && (enlarges || shrinks || blends)) {
                        return planner.values(input, code.sample.bytes());
                    }
                    load_color(&mut planner, lane);
                }
                let (mut row, halved) = (lane, is_chroma && to.0 == 2);
                if is_chroma && blends {
                    let held = planner.new_row();
                    planner.resample(Resample::Blend {
                        row,
                        held,
                        halved: !shrinks,
                    });
                }
                if is_chroma && shrinks {
                    row = planner.new_row();
                    planner.resample(Resample::Shrink {
                        lane,
                        to: row,
                        siting: video.siting,
                    });
                }
                planner.store(row, code, halved)
            });
            planner.plan.channels.push(*row);
        }
        planner.plan
    }

    fn alpha(&mut self, input: Option<&Input>, code: Code, is_loaded: bool) -> Row {
        let bytes = code.sample.bytes();
        match input {
            None => {
                let bits = code.store().map_or(1f32.to_bits(), |how| how.apply(1f32));
                self.fill(|to| Step::Fill { bits, to, bytes })
            }
            Some((channel, stored)) if *stored == code && !(is_loaded && bytes == 4) => {
                self.values(channel, bytes)
            }
            Some(input) => {
                if !is_loaded {
                    self.load(input, ALPHA_LANE, false);
                }
                self.store(ALPHA_LANE, code, false)
            }
        }
    }

    /// A row of the channel's values, unscaled, each in `bytes`.
    pub fn values(&mut self, channel: &Channel, bytes: usize) -> Row {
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

    pub fn load(&mut self, (channel, code): &Input, to: usize, halved: bool) {
        // A load ignores the bits above the depth.
        let from = self.values(
            &Channel {
                extend_sign: false,
                ..*channel
            },
            code.sample.bytes(),
        );
        self.plan.steps.push(Step::Load {
            from,
            how: code.load(),
            to,
            halved,
        });
    }

    pub fn store(&mut self, from: usize, code: Code, halved: bool) -> Row {
        match code.store() {
            Some(how) => self.fill(|to| Step::Store {
                from,
                how,
                to,
                halved,
            }),
            None => Row::Scratch(from),
        }
    }

    fn resample(&mut self, step: Resample) {
        self.plan.steps.push(Step::Resample(step));
    }

    fn new_row(&mut self) -> usize {
        self.plan.scratch_rows += 1;
        self.plan.scratch_rows - 1
    }

    /// Adds a step that fills a new scratch row.
    fn fill(&mut self, step: impl FnOnce(usize) -> Step) -> Row {
        let row = self.new_row();
        self.plan.steps.push(step(row));
        Row::Scratch(row)
    }
}
