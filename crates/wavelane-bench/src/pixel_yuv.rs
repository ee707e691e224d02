//! The `yuv` crate as a peer. It takes minutes to compile, hence the feature.

use yuv::{
    BufferStoreMut::Borrowed,
    YuvBiPlanarImage, YuvBiPlanarImageMut, YuvConversionMode, YuvError, YuvPlanarImage,
    YuvPlanarImageMut,
    YuvRange::{Full, Limited},
    YuvStandardMatrix::Bt601,
};

use crate::pixel::Function;

/// Its default mode and, where it has a choice, its most accurate.
pub fn peers(
    from: &str,
    to: &str,
    width: u32,
    height: u32,
) -> Vec<(&'static str, Function<'static>)> {
    type Convert = fn(&[u8], &mut [u8], Size, YuvConversionMode) -> Result<(), YuvError>;
    let (convert, has_modes): (Convert, _) = match (from, to) {
        ("srgb8", "nv12") => (
            |a, b, s, mode| {
                yuv::rgb_to_yuv_nv12(&mut s.nv12_mut(b), a, 3 * s.0, Limited, Bt601, mode)
            },
            true,
        ),
        ("sbgra8", "nv12") => (
            |a, b, s, mode| {
                yuv::bgra_to_yuv_nv12(&mut s.nv12_mut(b), a, 4 * s.0, Limited, Bt601, mode)
            },
            true,
        ),
        ("nv12", "srgb8") => (
            |a, b, s, mode| yuv::yuv_nv12_to_rgb(&s.nv12(a), b, 3 * s.0, Limited, Bt601, mode),
            true,
        ),
        ("nv12", "sbgra8") => (
            |a, b, s, mode| yuv::yuv_nv12_to_bgra(&s.nv12(a), b, 4 * s.0, Limited, Bt601, mode),
            true,
        ),
        ("srgb8", "i420") => (
            |a, b, s, mode| {
                yuv::rgb_to_yuv420(&mut s.planar_mut(b, 2), a, 3 * s.0, Limited, Bt601, mode)
            },
            true,
        ),
        ("i420", "srgb8") => (
            |a, b, s, _| yuv::yuv420_to_rgb(&s.planar(a, 2), b, 3 * s.0, Limited, Bt601),
            false,
        ),
        // Its planes are G, B and R.
        ("planar-srgb8", "srgb8") => (
            |a, b, s, _| {
                let rgb = s.planar(a, 1);
                let gbr = YuvPlanarImage {
                    y_plane: rgb.u_plane,
                    u_plane: rgb.v_plane,
                    v_plane: rgb.y_plane,
                    ..rgb
                };
                yuv::gbr_to_rgb(&gbr, b, 3 * s.0, Full)
            },
            false,
        ),
        ("srgb8", "planar-srgb8") => (
            |a, b, s, _| {
                let rgb = s.planar_mut(b, 1);
                let mut gbr = YuvPlanarImageMut {
                    y_plane: rgb.u_plane,
                    u_plane: rgb.v_plane,
                    v_plane: rgb.y_plane,
                    ..rgb
                };
                yuv::rgb_to_gbr(&mut gbr, a, 3 * s.0, Full)
            },
            false,
        ),
        _ => return Vec::new(),
    };
    let modes = [
        ("yuv", YuvConversionMode::Balanced),
        ("yuv, precise", YuvConversionMode::Professional),
    ];
    let peer = |(name, mode)| -> (_, Function) {
        (
            name,
            Box::new(move |input, output| {
                convert(input, output, Size(width, height), mode).expect("sizes fit")
            }),
        )
    };
    modes
        .into_iter()
        .take(1 + usize::from(has_modes))
        .map(peer)
        .collect()
}

#[derive(Clone, Copy)]
struct Size(u32, u32);

impl Size {
    fn nv12(self, bytes: &[u8]) -> YuvBiPlanarImage<'_, u8> {
        let Self(width, height) = self;
        let (y_plane, uv_plane) = bytes.split_at((width * height) as usize);
        YuvBiPlanarImage {
            y_plane,
            y_stride: width,
            uv_plane,
            uv_stride: width,
            width,
            height,
        }
    }

    fn nv12_mut(self, bytes: &mut [u8]) -> YuvBiPlanarImageMut<'_, u8> {
        let Self(width, height) = self;
        let (luma, chroma) = bytes.split_at_mut((width * height) as usize);
        YuvBiPlanarImageMut {
            y_plane: Borrowed(luma),
            y_stride: width,
            uv_plane: Borrowed(chroma),
            uv_stride: width,
            width,
            height,
        }
    }

    fn planar(self, bytes: &[u8], step: u32) -> YuvPlanarImage<'_, u8> {
        let Self(width, height) = self;
        let (y_plane, chroma) = bytes.split_at((width * height) as usize);
        let (u_plane, v_plane) = chroma.split_at(chroma.len() / 2);
        YuvPlanarImage {
            y_plane,
            y_stride: width,
            u_plane,
            u_stride: width / step,
            v_plane,
            v_stride: width / step,
            width,
            height,
        }
    }

    fn planar_mut(self, bytes: &mut [u8], step: u32) -> YuvPlanarImageMut<'_, u8> {
        let Self(width, height) = self;
        let (luma, chroma) = bytes.split_at_mut((width * height) as usize);
        let (u, v) = chroma.split_at_mut(chroma.len() / 2);
        YuvPlanarImageMut {
            y_plane: Borrowed(luma),
            y_stride: width,
            u_plane: Borrowed(u),
            u_stride: width / step,
            v_plane: Borrowed(v),
            v_stride: width / step,
            width,
            height,
        }
    }
}
