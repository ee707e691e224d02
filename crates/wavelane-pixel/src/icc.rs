//! ICC profiles. moxcms parses them and evaluates their tables once; our steps do the pixels.

use std::sync::{Arc, OnceLock};

use moxcms::{ColorProfile, DataColorSpace, Layout, ToneReprCurve, TransformOptions};

use crate::{
    ColorSpace,
    Transfer::{Linear, Srgb},
    color::{self, D50, Route, Space},
    step::{ColorStep, Curve, Grid},
};

/// An ICC profile. It is parsed when a conversion first needs it, and only once.
#[derive(Debug)]
pub struct Profile {
    bytes: Arc<[u8]>,
    route: OnceLock<Result<Route, &'static str>>,
}

impl Profile {
    /// Takes the bytes of a profile, valid or not.
    pub fn new(bytes: Arc<[u8]>) -> Self {
        Self {
            bytes,
            route: OnceLock::new(),
        }
    }

    /// The kind of samples that its header says it describes.
    pub fn color(&self) -> ColorSpace {
        match self.bytes.get(16..20) {
            Some(b"GRAY") => ColorSpace::Gray,
            Some(b"RGB ") => ColorSpace::Rgb,
            Some(b"CMY ") => ColorSpace::Cmy,
            Some(b"CMYK") => ColorSpace::Cmyk,
            Some(b"Lab ") => ColorSpace::Lab,
            Some(b"YCbr") => ColorSpace::Sycc,
            _ => ColorSpace::Unknown,
        }
    }

    /// The steps to sRGB or its grey, or why the profile is useless.
    pub(crate) fn route(&self) -> Result<&Route, &'static str> {
        self.route
            .get_or_init(|| derive(&self.bytes))
            .as_ref()
            .map_err(|why| *why)
    }
}

fn derive(bytes: &[u8]) -> Result<Route, &'static str> {
    let profile = ColorProfile::new_from_slice(bytes).map_err(|_| "it cannot be parsed")?;
    let has_table = profile.lut_a_to_b_perceptual.is_some();
    match profile.color_space {
        DataColorSpace::Gray if profile.gray_trc.is_some() => gray(&profile),
        DataColorSpace::Rgb if !has_table => matrix(&profile),
        DataColorSpace::Gray => bake(&profile, Layout::Gray, 256),
        DataColorSpace::Cmyk => bake(&profile, Layout::Rgba, 18),
        _ => bake(&profile, Layout::Rgb, 35),
    }
}

fn gray(profile: &ColorProfile) -> Result<Route, &'static str> {
    let curve = curve(&profile.gray_trc)?;
    let steps = match profile.pcs {
        // The curve gives L* / 100.
        DataColorSpace::Lab => vec![
            ColorStep::Curve(0, curve),
            ColorStep::Scale {
                lane: 0,
                scale: 100.0 / 116.0,
                offset: 16.0 / 116.0,
            },
            ColorStep::LabCube(1),
        ],
        _ if is_srgb(&curve) => return Ok(Route::new(Space::Gray(Srgb))),
        _ => vec![ColorStep::Curve(0, curve)],
    };
    Ok(Route {
        steps,
        space: Space::Gray(Linear),
    })
}

fn matrix(profile: &ColorProfile) -> Result<Route, &'static str> {
    let to_xyz = profile.colorant_matrix();
    let [[a, b, c], [d, e, f], [g, h, i]] = to_xyz.v;
    let determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g);
    if determinant.abs() < 1e-4 {
        return Err("its three primaries span no colours");
    }
    let matrix = color::xyz_to_srgb(D50).mat_mul(to_xyz);
    let red = curve(&profile.red_trc)?;
    let other = |trc| {
        if trc == &profile.red_trc {
            Ok(red.clone())
        } else {
            curve(trc)
        }
    };
    let curves = [
        &red,
        &other(&profile.green_trc)?,
        &other(&profile.blue_trc)?,
    ];
    // The many profiles of sRGB itself differ only by their makers' rounding.
    let identity = color::diagonal([1.0; 3]).v;
    let mut factors = matrix.v.as_flattened().iter().zip(identity.as_flattened());
    if factors.all(|(a, b)| (a - b).abs() < 2e-3) && curves.into_iter().all(is_srgb) {
        return Ok(Route::new(Space::Rgb(Srgb)));
    }
    let steps = (0..3).map(|lane| ColorStep::Curve(lane, curves[lane].clone()));
    let steps = steps.chain([color::mix(matrix, [0.0; 3])]).collect();
    Ok(Route {
        steps,
        space: Space::Rgb(Linear),
    })
}

fn curve(trc: &Option<ToneReprCurve>) -> Result<Curve, &'static str> {
    let trc = trc.as_ref().ok_or("it lacks a tone curve")?;
    let function = trc
        .make_linear_evaluator()
        .map_err(|_| "a tone curve is invalid")?;
    let curve = Curve::new(|v| function.evaluate_value(v));
    let rises = curve.0.iter().any(|[_, rise]| *rise != 0.0);
    rises.then_some(curve).ok_or("a tone curve is flat")
}

/// Whether each 8-bit code comes within a quarter of a code of where the sRGB curve puts it.
fn is_srgb(curve: &Curve) -> bool {
    curve
        .0
        .iter()
        .step_by(Curve::PIECES / 255)
        .zip(0..=255u8)
        .all(|(&[linear, _], code)| {
            let encoded = match linear > 0.003_130_8 {
                true => 1.055 * linear.powf(1.0 / 2.4) - 0.055,
                false => 12.92 * linear,
            };
            (encoded * 255.0 - f32::from(code)).abs() < 0.25
        })
}

/// Evaluates a table-based profile on a grid. The grid holds ProPhoto colours: in sRGB, those
/// clipped at the edge of its gamut would bend the interpolation of their neighbours.
fn bake(profile: &ColorProfile, layout: Layout, points: usize) -> Result<Route, &'static str> {
    let (inputs, wide) = (layout.channels(), ColorProfile::new_pro_photo_rgb());
    let count = points.pow(inputs as u32);
    let mut samples = Vec::with_capacity(count * inputs);
    for index in 0..count {
        let along = |lane| index / points.pow(lane) % points;
        samples.extend((0..inputs as u32).map(|lane| along(lane) as f32 / (points - 1) as f32));
    }
    let mut colors = vec![[0.0f32; 3]; count];
    let options = TransformOptions {
        prefer_fixed_point: false,
        ..TransformOptions::default()
    };
    profile
        .create_transform_f32(layout, &wide, Layout::Rgb, options)
        .and_then(|transform| transform.transform(&samples, colors.as_flattened_mut()))
        .ok()
        .filter(|()| colors.as_flattened().iter().all(|value| value.is_finite()))
        .ok_or("it has no usable table")?;
    let mut route = matrix(&wide)?;
    route.steps.insert(
        0,
        ColorStep::Grid(Grid {
            inputs,
            points,
            colors: colors.into(),
        }),
    );
    Ok(route)
}
