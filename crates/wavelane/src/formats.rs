//! Decides how an engine reaches a pixel format.

use wavelane_codestream::{Header, Rect, job::Plane};
use wavelane_pixel::{
    Channel, ColorSpace, Converter, Format, Model, Order, Packing, PlanError, Renderer, Sample,
    Stored, Subsampling, Target, Video, step::Step,
};

use crate::{ConvertOptions, stage::Stage};

/// What an engine makes, and what is then left to do.
pub(crate) struct Way {
    pub planes: Vec<Plane>,
    pub stage: Option<Stage>,
    /// The meaning of the result, if it is video.
    pub video: Option<Video>,
}

impl Way {
    /// The way to stored values: interleaved, or else a plane for each component `as_coded`.
    pub fn as_stored(
        header: &Header,
        stored: &Stored,
        as_coded: bool,
        target: Target,
    ) -> Result<Self, PlanError> {
        let plane = |channel: &[Channel]| {
            let component = header.components[usize::from(channel[0].component)];
            let renderer = Renderer::new(&Stored::new(channel, ColorSpace::Unknown), target)?;
            Ok(Plane {
                step: (component.dx, component.dy),
                renderer,
            })
        };
        let planes = match as_coded {
            true => stored
                .channels
                .chunks(1)
                .map(plane)
                .collect::<Result<_, _>>()?,
            false => whole(Renderer::new(stored, target)?),
        };
        Ok(Self {
            planes,
            stage: None,
            video: None,
        })
    }

    /// The way to `format`, for an `area` of the reduced reference grid.
    pub fn new(
        header: &Header,
        area: Rect,
        stored: &Stored,
        format: Format,
        mut target: Target,
    ) -> Result<Self, PlanError> {
        let component = |index: u16| header.components[usize::from(index)];
        let stated = stored.video().filter(|_| format.model == Model::Video);
        let asked = target.options.video;
        let mut video = asked.filter(|_| format.model == Model::Video);
        if let Some(stated) = stated {
            // Chroma that the file has subsampled is repeated and then averaged, so it is unchanged.
            let is_subsampled = component(stored.channels[1].component).dx > 1;
            let siting = asked.map_or(stated.siting, |asked| asked.siting);
            video = Some(Video { siting, ..stated });
            target.options.video = if is_subsampled { Some(stated) } else { video };
        }
        let shapes = format.shapes();
        if shapes.len() == 1 && format.subsampling == Subsampling::S444 {
            return Ok(Self {
                planes: whole(Renderer::new(stored, target)?),
                stage: None,
                video,
            });
        }

        if let Some(renderers) = Renderer::planes(stored, target)? {
            let planes = renderers
                .into_iter()
                .zip(&shapes)
                .map(|(renderer, shape)| Plane {
                    step: shape.step,
                    renderer,
                });
            let planes = Vec::from_iter(planes);
            let lines_up = |plane: &Plane| {
                let (across, down) = plane.step;
                let mut inputs = plane
                    .renderer
                    .inputs()
                    .iter()
                    .map(|&index| component(index));
                area.x0.is_multiple_of(across.into())
                    && area.y0.is_multiple_of(down.into())
                    && inputs.all(|it| it.dx.is_multiple_of(across) && it.dy.is_multiple_of(down))
            };
            if planes.iter().all(lines_up) {
                return Ok(Self {
                    planes,
                    stage: None,
                    video,
                });
            }
        }

        let render = |from| {
            Renderer::new(
                stored,
                Target {
                    format: Some(from),
                    ..target
                },
            )
        };
        let is_exact = |from: &Format| {
            let rounds = |step: &Step| matches!(step, Step::Store { .. });
            render(*from).is_ok_and(|renderer| !renderer.plan().steps.iter().any(rounds))
        };
        let interleaved = Format {
            packing: Packing::Interleaved,
            subsampling: Subsampling::S444,
            order: Order::Rgba,
            ..format
        };
        // Samples that are still to be filtered must not have been rounded coarsely.
        let from = match (format.subsampling, stated, format.sample.depth().bits) {
            (Subsampling::S444, ..) => interleaved,
            (_, Some(_), _) => Some(interleaved).filter(is_exact).unwrap_or(Format {
                sample: Sample::U16(16),
                ..interleaved
            }),
            (_, None, bits) => {
                let fine = Format::new(
                    Model::Rgb,
                    if bits <= 12 {
                        Sample::U16(16)
                    } else {
                        Sample::F32
                    },
                );
                Some(Format::SRGB8).filter(is_exact).unwrap_or(fine)
            }
        };
        let options = ConvertOptions {
            video: target.options.video,
            ..ConvertOptions::default()
        };
        let converter = Converter::new(from, format, &options)?;
        let stage = Stage {
            converter,
            from,
            to: format,
            width: area.width(),
            height: area.height(),
        };
        Ok(Self {
            planes: whole(render(from)?),
            stage: Some(stage),
            video,
        })
    }
}

fn whole(renderer: Renderer) -> Vec<Plane> {
    vec![Plane {
        step: (1, 1),
        renderer,
    }]
}
