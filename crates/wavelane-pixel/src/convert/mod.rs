//! Conversion of whole pictures.

mod chunks;
mod moves;
mod planes;
mod tuned;

use rayon::prelude::*;
use wavelane_math::Isa;

pub(crate) use self::planes::Bands;
pub use self::planes::{Plane, SizeError};
use self::{chunks::Chunks, moves::Move, planes::Band, tuned::Tuned};
use crate::{
    Format, Model, Options, PlanError, PlaneShape, Profile,
    formula::fixed::FixedPoint,
    plan::{ANY_VIDEO, NO_VIDEO, Planner, Source, check_format, refuse},
    step::Plan,
};

/// The least number of pixels that is worth a thread's while.
const BAND_PIXELS: usize = 1 << 16;

/// Converts pictures from one format to another, in one pass. Make one and use it for many.
///
/// The bytes are the same at every [`Isa`] and any number of threads.
#[derive(Clone, Debug)]
pub struct Converter {
    from: Vec<PlaneShape>,
    to: Vec<PlaneShape>,
    plan: Plan,
    fixed_point: Option<FixedPoint>,
    method: Method,
    isa: Isa,
    warning: Option<String>,
}

/// The way in which a plan is run.
#[derive(Clone, Debug)]
enum Method {
    Moves(Vec<Move>),
    Tuned(Tuned),
    Chunks(Chunks),
}

impl Converter {
    /// Plans the conversion.
    pub fn new(from: Format, to: Format, options: &Options) -> Result<Self, PlanError> {
        Self::with_profile(from, None, to, options)
    }

    /// The same for pixels whose colours an ICC profile describes. If it is useless, the format's
    /// own meaning holds, and there is a [`warning`](Self::warning).
    pub fn with_profile(
        from: Format,
        profile: Option<&Profile>,
        to: Format,
        options: &Options,
    ) -> Result<Self, PlanError> {
        check_format(from)?;
        check_format(to)?;
        let coding = |format: Format| {
            (format.model == Model::Video)
                .then(|| (format.sample.depth(), format.subsampling.step().0))
        };
        let video = match options.video {
            None if coding(from) != coding(to) => return refuse(NO_VIDEO),
            video => video.unwrap_or(ANY_VIDEO),
        };
        let mut source = Source::of(from, video);
        let warning = profile.and_then(|profile| source.use_profile(profile));
        let route = source.route(to, options)?;
        let shapes = to.shapes();
        let channels = Vec::from_iter(shapes.iter().flat_map(|shape| shape.channels.clone()));
        let plan = Planner::convert(&source, &route, to, video, &channels);
        let mut converter = Self {
            warning,
            ..Self::with_plan(from.shapes(), shapes, plan)
        };
        converter.fixed_point = FixedPoint::new(from, &route.steps, to, video);
        if let Some(tuned) = Tuned::new(&converter, from, to, &route.steps, video) {
            converter.method = Method::Tuned(tuned);
        }
        Ok(converter)
    }

    /// From a plane for each channel of `format`, in the model's order, to `format`.
    pub fn combine(format: Format) -> Result<Self, PlanError> {
        Self::new(format.planar(), format, &Options::default())
    }

    /// The inverse of [`Converter::combine`].
    pub fn split(format: Format) -> Result<Self, PlanError> {
        Self::new(format, format.planar(), &Options::default())
    }

    /// From `format` to one of the planes of [`Converter::split`], at that plane's own size.
    pub fn extract(format: Format, channel: usize) -> Result<Self, PlanError> {
        check_format(format)?;
        let Some(shape) = format.planar().shapes().into_iter().nth(channel) else {
            return refuse(format!(
                "{format} has channels 0 to {}, not {channel}",
                format.channels() - 1
            ));
        };
        let source = Source::of(format, ANY_VIDEO);
        let route = source.route(format, &Options::default())?;
        let plan = Planner::convert(&source, &route, format, ANY_VIDEO, &[channel]);
        Ok(Self::with_plan(format.shapes(), vec![shape], plan))
    }

    fn with_plan(from: Vec<PlaneShape>, to: Vec<PlaneShape>, plan: Plan) -> Self {
        let method = match moves::find(&from, &to, &plan) {
            Some(moves) => Method::Moves(moves),
            None => Method::Chunks(Chunks::new(&from, &to, plan.clone())),
        };
        Self {
            from,
            to,
            plan,
            fixed_point: None,
            method,
            isa: Isa::best(),
            warning: None,
        }
    }

    /// Uses this instruction set in place of [`Isa::best`].
    pub fn with_isa(self, isa: Isa) -> Self {
        Self { isa, ..self }
    }

    /// Why the profile was not applied, if it was not.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Its steps, for a back end that runs them itself. Their inputs are the channels of the format.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The arithmetic that takes the place of the plan, if there is any.
    pub fn fixed_point(&self) -> Option<FixedPoint> {
        self.fixed_point
    }

    /// The planes that it reads, and those that it writes.
    pub fn shapes(&self) -> [&[PlaneShape]; 2] {
        [&self.from, &self.to]
    }

    /// Checks planes that are elsewhere, whose `bytes` is their length. Returns the picture's size.
    pub fn check(
        &self,
        from: &[Plane<usize>],
        to: &[Plane<usize>],
    ) -> Result<(u32, u32), SizeError> {
        let size = planes::check("input", &self.from, from, |&length| length, None)?;
        planes::check("output", &self.to, to, |&length| length, Some(size))
    }

    /// Converts a picture on the calling thread. The first input plane gives its size.
    ///
    /// Every plane is checked before anything is written.
    pub fn run(&self, from: &[Plane<&[u8]>], to: &mut [Plane<&mut [u8]>]) -> Result<(), SizeError> {
        self.bands(from, to).map(|bands| self.convert(bands))
    }

    /// The same on the threads of the current rayon pool.
    pub fn run_parallel(
        &self,
        from: &[Plane<&[u8]>],
        to: &mut [Plane<&mut [u8]>],
    ) -> Result<(), SizeError> {
        let mut rest = self.bands(from, to)?;
        let share = rest.height.div_ceil(4 * rayon::current_num_threads());
        let rows = share
            .max(BAND_PIXELS.div_ceil(rest.width.max(1)))
            .next_multiple_of(2);
        let mut parts = Vec::new();
        while rest.height > rows && rest.width > 0 {
            parts.push(rest.split_off(rows));
        }
        parts.push(rest);
        parts.into_par_iter().for_each(|bands| self.convert(bands));
        Ok(())
    }

    fn bands<'a>(
        &self,
        from: &[Plane<&'a [u8]>],
        to: &'a mut [Plane<&mut [u8]>],
    ) -> Result<Bands<'a>, SizeError> {
        let size @ (width, height) = planes::check("input", &self.from, from, |it| it.len(), None)?;
        planes::check("output", &self.to, to, |it| it.len(), Some(size))?;
        let from = from
            .iter()
            .zip(&self.from)
            .map(|(plane, shape)| Band::new(plane.bytes, plane.stride, shape, width));
        let to = to
            .iter_mut()
            .zip(&self.to)
            .map(|(plane, shape)| Band::new(&mut *plane.bytes, plane.stride, shape, width));
        Ok(Bands {
            from: from.collect(),
            to: to.collect(),
            width: width as usize,
            height: height as usize,
        })
    }

    fn convert(&self, mut bands: Bands) {
        if bands.width == 0 || bands.height == 0 {
            return;
        }
        self.join_rows(&mut bands);
        match &self.method {
            Method::Moves(moves) => moves.iter().for_each(|step| step.run(self, &mut bands)),
            Method::Tuned(tuned) => tuned.run(self.isa, &mut bands),
            Method::Chunks(chunks) => chunks.run(self, &mut bands),
        }
    }

    /// Takes rows without padding for one long row, if their pixels do not affect each other.
    fn join_rows(&self, bands: &mut Bands) {
        let is_whole = |shape: &PlaneShape| shape.step == (1, 1) && shape.luma_first.is_none();
        if self.from.iter().chain(&self.to).all(is_whole)
            && bands.from.iter().all(|band| band.stride == band.row_bytes)
            && bands.to.iter().all(|band| band.stride == band.row_bytes)
        {
            let rows = std::mem::replace(&mut bands.height, 1);
            bands.width *= rows;
            bands
                .from
                .iter_mut()
                .for_each(|band| band.row_bytes *= rows);
            bands.to.iter_mut().for_each(|band| band.row_bytes *= rows);
        }
    }
}
