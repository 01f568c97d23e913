//! A row of charts for each workload: the cost of a player, and how late ticks are.

use std::path::Path;

use plotters::prelude::*;

use crate::{LATE_MS, Run, Series, WORKLOADS};

const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];
const FONT: (&str, i32) = ("sans-serif", 14);

type Measure = (&'static str, fn(&Run) -> f64);

const MEASURES: [Measure; 2] = [
    ("µs of CPU per player-second", |run| run.cpu_us),
    ("ms late at p99, up to 10", |run| run.late_ms.min(5.0 * LATE_MS)),
];

pub fn draw(path: &Path, all: &[Series]) -> Result<(), Box<dyn std::error::Error>> {
    let page = SVGBackend::new(path, (960, 900)).into_drawing_area();
    page.fill(&WHITE)?;
    for (index, area) in page.split_evenly((WORKLOADS.len(), MEASURES.len())).iter().enumerate() {
        let ((workload, ..), (unit, read)) = (WORKLOADS[index / 2], MEASURES[index % 2]);
        let lines = || all.iter().filter(|it| it.workload == workload);
        let most = |read: fn(&Run) -> f64| {
            1.1 * lines().flat_map(|it| &it.runs).map(read).fold(1.0, f64::max)
        };
        let mut chart = ChartBuilder::on(area)
            .caption(format!("{workload}: {unit}"), ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(38)
            .y_label_area_size(40)
            .build_cartesian_2d(0.0..most(|run| run.players as f64), 0.0..most(read))?;
        let whole = |value: &f64| format!("{value}");
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(7)
            .y_labels(6)
            .label_style(FONT)
            .x_desc("players")
            .x_label_formatter(&whole)
            .y_label_formatter(&whole)
            .draw()?;
        for (line, colour) in lines().zip(COLOURS.into_iter().cycle()) {
            let points = line.runs.iter().map(|run| (run.players as f64, read(run)));
            chart
                .draw_series(
                    LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3),
                )?
                .label(format!("{} × {}", line.shards, line.io))
                .legend(move |(x, y)| {
                    PathElement::new([(x, y), (x + 16, y)], colour.stroke_width(2))
                });
        }
        if index % 2 == 0 {
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::LowerLeft)
                .label_font(FONT)
                .draw()?;
        }
    }
    Ok(page.present()?)
}
