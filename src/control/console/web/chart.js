// A line for each shard, over the last minutes.

/** @param {number} shard */
function shardColour(shard) {
  return `hsl(${(165 + shard * 47.5) % 360} 75% 66%)`;
}

/** The first of 1, 2, 5, 10, 20 and so on that is no less. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {number[][]} series By shard, a value a second, oldest first.
 * @param {number} least The least top of the scale.
 * @param {(value: number) => string} format
 */
function drawChart(canvas, series, least, format) {
  const { pen, width, height } = easel(canvas);
  const top = roundUp(Math.max(least, ...series.map((values) => Math.max(...values))));
  const seconds = Math.max(1, Math.ceil((series[0]?.length ?? 0) / 60)) * 60;
  /** @param {number} age */
  const x = (age) => width - (age / seconds) * (width - 72);
  /** @param {number} value */
  const y = (value) => 8 + (1 - value / top) * (height - 28);

  pen.textAlign = 'right';
  for (const value of [0, top / 2, top]) {
    pen.fillStyle = '#263040';
    pen.fillRect(x(seconds), y(value), width, 1);
    pen.fillStyle = '#8d9bb0';
    pen.fillText(format(value), x(seconds) - 8, y(value) + 4);
  }
  pen.fillText('now', width, height - 2);
  pen.textAlign = 'left';
  pen.fillText(`${seconds / 60} min ago`, x(seconds), height - 2);

  pen.lineWidth = 1.5;
  pen.lineJoin = 'round';
  for (const [shard, values] of series.entries()) {
    pen.strokeStyle = shardColour(shard);
    pen.beginPath();
    for (const [index, value] of values.entries()) pen.lineTo(x(values.length - 1 - index), y(value));
    pen.stroke();
  }
}
