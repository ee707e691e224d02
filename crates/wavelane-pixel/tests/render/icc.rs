//! ICC profiles.

use moxcms::{ColorProfile, curve_from_gamma};
use wavelane_pixel::{Channel, Profile, Stored};

use crate::{D50_TO_SRGB, SRGB8, check, direct, srgb_code, times, unsigned};

fn profile(profile: &ColorProfile) -> Profile {
    Profile::new(profile.encode().unwrap().into())
}

fn profiled<'a>(channels: &'a [Channel], profile: &'a Profile) -> Stored<'a> {
    Stored {
        profile: Some(profile),
        ..Stored::new(channels, profile.color())
    }
}

#[test]
fn matrix_and_grey_profiles_apply() {
    let mut adobe = ColorProfile::new_adobe_rgb();
    adobe.green_trc = Some(curve_from_gamma(1.5));
    let bytes = adobe.encode().unwrap();
    let to_xyz = ColorProfile::new_from_slice(&bytes)
        .unwrap()
        .colorant_matrix()
        .v;
    let gray = profile(&ColorProfile::new_gray_with_gamma(1.5));
    for bits in [8, 16] {
        let (channels, top) = (direct(&[unsigned(bits); 3]), unsigned(bits).max() as f64);
        check(&profiled(&channels, &profile(&adobe)), SRGB8, 0.51, |v| {
            let gammas = [563.0 / 256.0, 1.5, 563.0 / 256.0];
            let linear = [0, 1, 2].map(|c| (v[c] / top).powf(gammas[c]));
            times(D50_TO_SRGB, times(to_xyz, linear))
                .map(srgb_code)
                .to_vec()
        });
        check(&profiled(&channels[..1], &gray), SRGB8, 0.51, |v| {
            vec![srgb_code((v[0] / top).powf(1.5)); 3]
        });
    }
}

#[test]
fn a_table_profile_applies() {
    use moxcms::{DataColorSpace, LutDataType, LutStore, LutType, LutWarehouse, Matrix3d};
    // Each ink takes its own share of X, Y and Z, so a table of two points is exact.
    let xyz = |v: [f64; 4]| {
        let shares = [
            [0.2, 0.1, 0.05, 0.3],
            [0.1, 0.25, 0.05, 0.3],
            [0.0, 0.1, 0.3, 0.25],
        ];
        let taken = |row: [f64; 4]| (0..4).map(|ink| row[ink] * v[ink]).sum::<f64>();
        [0, 1, 2].map(|c| [0.9642, 1.0, 0.8249][c] - taken(shares[c]))
    };
    let corners = (0..16).flat_map(|i| xyz([8, 4, 2, 1].map(|bit| f64::from(i & bit != 0))));
    let mut cmyk = ColorProfile::default();
    (cmyk.color_space, cmyk.pcs) = (DataColorSpace::Cmyk, DataColorSpace::Xyz);
    cmyk.lut_a_to_b_perceptual = Some(LutWarehouse::Lut(LutDataType {
        num_input_channels: 4,
        num_output_channels: 3,
        num_clut_grid_points: 2,
        matrix: Matrix3d::IDENTITY,
        num_input_table_entries: 2,
        num_output_table_entries: 2,
        input_table: LutStore::Store16([0, 65535].repeat(4)),
        clut_table: LutStore::Store16(corners.map(|v| (v * 32768.0).round() as u16).collect()),
        output_table: LutStore::Store16([0, 65535].repeat(3)),
        lut_type: LutType::Lut16,
    }));
    let channels = direct(&[unsigned(8); 4]);
    let renderer = check(&profiled(&channels, &profile(&cmyk)), SRGB8, 1.0, |v| {
        times(D50_TO_SRGB, xyz([0, 1, 2, 3].map(|c| v[c] / 255.0)))
            .map(srgb_code)
            .to_vec()
    });
    assert_eq!(renderer.output().warning, None);
}

#[test]
fn srgb_profiles_change_nothing_and_useless_ones_warn() {
    let channels = direct(&[unsigned(8); 3]);
    let mut flat = ColorProfile::new_srgb();
    flat.green_colorant = flat.red_colorant;
    let cut = Profile::new(flat.encode().unwrap()[..100].into());
    for (profile, warns) in [
        (profile(&ColorProfile::new_srgb()), false),
        (profile(&flat), true),
        (cut, true),
    ] {
        let renderer = check(&profiled(&channels, &profile), SRGB8, 0.0, |v| {
            v[..3].to_vec()
        });
        assert_eq!(renderer.output().warning.is_some(), warns);
    }
}
