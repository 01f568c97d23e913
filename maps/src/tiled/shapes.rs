//! The outlines of Tiled's objects, in pixels with y downward.

use std::f64::consts::TAU;

use super::document::Element;

/// An ellipse is drawn with this many corners.
const ELLIPSE_CORNERS: u32 = 16;

pub type Pixel = [f64; 2];

#[derive(Clone)]
pub enum Figure {
    Point(Pixel),
    Line(Vec<Pixel>),
    Area(Vec<Pixel>),
}

impl Figure {
    pub fn rectangle([left, top]: Pixel, [width, height]: Pixel) -> Self {
        let (right, bottom) = (left + width, top + height);
        Self::Area(vec![[left, top], [right, top], [right, bottom], [left, bottom]])
    }

    /// The figure of an object that is no tile, where it lies in its layer.
    pub fn of(object: Element<'_>) -> Result<Self, String> {
        let size @ [width, height] = object.pair(["width", "height"])?;
        let points =
            |key| object.children(key).map(|at| at.pair(["x", "y"])).collect::<Result<_, _>>();
        let figure = if object.has("polygon") {
            Self::Area(points("polygon")?)
        } else if object.has("polyline") {
            Self::Line(points("polyline")?)
        } else if object.is("point") || size == [0.0; 2] {
            Self::Point([0.0; 2])
        } else if width == 0.0 || height == 0.0 {
            Self::Line(vec![[0.0; 2], size])
        } else if object.is("ellipse") {
            Self::rounded(size, size)
        } else if object.is("capsule") {
            Self::rounded(size, [width.min(height); 2])
        } else {
            Self::rectangle([0.0; 2], size)
        };
        figure.placed_as(object)
    }

    /// Turns the figure about the origin as `object` is turned, and moves the origin to the object.
    pub fn placed_as(self, object: Element<'_>) -> Result<Self, String> {
        let [left, top] = object.pair(["x", "y"])?;
        let (sin, cos) = object.number("rotation")?.to_radians().sin_cos();
        Ok(self.map(|[x, y]| [left + x * cos - y * sin, top + x * sin + y * cos]))
    }

    pub fn shifted(self, [right, down]: Pixel) -> Self {
        self.map(|[x, y]| [x + right, y + down])
    }

    pub fn map(mut self, change: impl Fn(Pixel) -> Pixel) -> Self {
        match &mut self {
            Self::Point(at) => *at = change(*at),
            Self::Line(all) | Self::Area(all) => all.iter_mut().for_each(|at| *at = change(*at)),
        }
        self
    }

    pub fn pixels(&self) -> &[Pixel] {
        match self {
            Self::Point(at) => std::slice::from_ref(at),
            Self::Line(all) | Self::Area(all) => all,
        }
    }

    /// A rectangle of this `size` whose corners are the quarters of an `ellipse` of that size.
    fn rounded(size: Pixel, ellipse: Pixel) -> Self {
        let corners = (0..ELLIPSE_CORNERS).map(|corner| {
            let (sin, cos) =
                ((f64::from(corner) + 0.5) / f64::from(ELLIPSE_CORNERS) * TAU).sin_cos();
            // Its edges touch the ellipse from outside.
            let way = [cos, sin].map(|part| part / (TAU / 2.0 / f64::from(ELLIPSE_CORNERS)).cos());
            [0, 1].map(|axis| {
                let straight = (size[axis] - ellipse[axis]).copysign(way[axis]);
                (size[axis] + straight + ellipse[axis] * way[axis]) / 2.0
            })
        });
        Self::Area(corners.collect())
    }
}
