//! Functions of a whole colour.

use wavelane_math::{Mode, Real, fmod};

use super::{Float, divide, share, unit};

#[inline(always)]
pub fn weigh<R: Real>([a, b, c]: [f32; 3], [x, y, z]: [R; 3]) -> R {
    x * x.splat(a) + y * x.splat(b) + z * x.splat(c)
}

#[inline(always)]
pub fn mix<R: Real>(matrix: &[[f32; 4]; 3], v: [R; 3]) -> [R; 3] {
    let mut mixed = v;
    for (mixed, &[a, b, c, offset]) in mixed.iter_mut().zip(matrix) {
        *mixed = weigh([a, b, c], v) + v[0].splat(offset);
    }
    mixed
}

#[inline(always)]
fn floored<R: Real>(alpha: R) -> R {
    let floor = alpha.splat(1.0 / 65536.0);
    R::select(
        alpha.abs().less(floor) | alpha.abs().equals(floor),
        floor,
        alpha,
    )
}

#[inline(always)]
pub fn premultiply<R: Real>(value: R, alpha: R, floor: bool) -> R {
    value * if floor { floored(alpha) } else { alpha }
}

#[inline(always)]
pub fn unpremultiply<R: Real>(value: R, alpha: R, floor: bool) -> R {
    if floor {
        divide(value, floored(alpha))
    } else {
        share(value, alpha)
    }
}

#[inline(always)]
pub fn to_ycbcr<R: Real>([luma, cb, cr]: [[f32; 3]; 3], v: [R; 3]) -> [R; 3] {
    [weigh(luma, v), weigh(cb, v), weigh(cr, v)]
}

#[inline(always)]
pub fn from_ycbcr<R: Real>([red, green_b, green_r, blue]: [f32; 4], [y, cb, cr]: [R; 3]) -> [R; 3] {
    [
        y + cr * y.splat(red),
        y + cb * y.splat(green_b) + cr * y.splat(green_r),
        y + cb * y.splat(blue),
    ]
}

#[inline(always)]
pub fn to_hsv<R: Real>([r, g, b]: [R; 3]) -> [R; 3] {
    let value = r.at_least(g).at_least(b);
    let chroma = value - r.at_most(g).at_most(b);
    let (is_red, is_green) = (value.equals(r), value.equals(g));
    let turn = R::select(is_red, g - b, R::select(is_green, b - r, r - g));
    let red = R::select(g.less(b), r.splat(6.0), r.splat(0.0));
    let sector = R::select(is_red, red, R::select(is_green, r.splat(2.0), r.splat(4.0)));
    [
        (sector + share(turn, chroma)) * r.splat(1.0 / 6.0),
        share(chroma, value),
        value,
    ]
}

#[inline(always)]
pub fn from_hsv<R: Float>([hue, saturation, value]: [R; 3]) -> [R; 3] {
    let (one, six) = (hue.splat(1.0), hue.splat(6.0));
    let sixths = fmod(hue, one, Mode::IEEE) * six;
    let sixths = R::select(sixths.less(hue.splat(0.0)), sixths + six, sixths);
    let mut rgb = [value; 3];
    for (channel, opposite) in rgb.iter_mut().zip([3.0, 5.0, 1.0]) {
        // A channel is at its lowest within one sector of the opposite hue.
        let away = (sixths - hue.splat(opposite)).abs();
        let lack = unit(hue.splat(2.0) - away.at_most(six - away));
        *channel = value - value * saturation * lack;
    }
    rgb
}

#[inline(always)]
pub fn darken<R: Float>([r, g, b, black]: [R; 4]) -> [R; 3] {
    let light = black.splat(1.0) - unit(black);
    [unit(r) * light, unit(g) * light, unit(b) * light]
}

#[inline(always)]
pub fn separate<R: Float>([r, g, b]: [R; 3]) -> [R; 4] {
    let (r, g, b) = (unit(r), unit(g), unit(b));
    let light = r.at_least(g).at_least(b);
    [
        share(light - r, light),
        share(light - g, light),
        share(light - b, light),
        light.splat(1.0) - light,
    ]
}
