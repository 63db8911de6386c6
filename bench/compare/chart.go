package main

import (
	"errors"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

var (
	metColor    = color.RGBA{R: 0x1f, G: 0x6f, B: 0xb4, A: 0xff}
	missedColor = color.RGBA{R: 0xd9, G: 0x5f, B: 0x02, A: 0xff}
	inputColor  = color.Gray{Y: 0xa0}
)

// writeChart draws a line of marks for each row, on a logarithmic axis of ratios.
func (r *report) writeChart(path string) error {
	outside, own := split(r.measured())
	rows := slices.Concat(outside, own)
	if len(rows) == 0 {
		return errors.New("there is no ratio to draw")
	}
	slices.Reverse(rows) // the first row goes on top
	var inputs, targets, met, missed plotter.XYs
	titles := make([]string, len(rows))
	for i, of := range rows {
		at := func(ratio float64) plotter.XY { return plotter.XY{X: math.Log2(ratio), Y: float64(i)} }
		titles[i] = of.Title
		for _, m := range of.Inputs {
			inputs = append(inputs, at(m.Ratio))
		}
		for _, o := range of.Outcomes {
			if o.Label == ratioLabel {
				targets = append(targets, at(o.Bound))
			}
		}
		if of.missed() || len(of.Failed) > 0 {
			missed = append(missed, at(of.Ratio))
		} else {
			met = append(met, at(of.Ratio))
		}
	}

	p := plot.New()
	p.Title.Text = "Skiff on " + r.Hardware
	p.X.Label.Text = "The fastest peer's time over Skiff's"
	p.X.Tick.Marker = plot.TickerFunc(powersOfTwo)
	p.NominalY(titles...)
	top := float64(len(rows)) - 0.5
	parity := &plotter.Line{XYs: plotter.XYs{{Y: -0.5}, {Y: top}}, LineStyle: plotter.DefaultLineStyle}
	p.Add(plotter.NewGrid(), parity)
	for _, marks := range []struct {
		legend string
		at     plotter.XYs
		style  draw.GlyphStyle
	}{
		{"one input", inputs, draw.GlyphStyle{Color: inputColor, Radius: 2, Shape: draw.CircleGlyph{}}},
		{"mean; target met", met, draw.GlyphStyle{Color: metColor, Radius: 4.5, Shape: draw.CircleGlyph{}}},
		{"mean; target missed", missed, draw.GlyphStyle{Color: missedColor, Radius: 4.5, Shape: draw.BoxGlyph{}}},
		{"target for the mean", targets, draw.GlyphStyle{Color: color.Black, Radius: 4, Shape: draw.CrossGlyph{}}},
	} {
		scatter, err := plotter.NewScatter(marks.at)
		if err != nil {
			return err
		}
		if scatter.GlyphStyle = marks.style; len(marks.at) > 0 {
			p.Add(scatter)
			p.Legend.Add(marks.legend, scatter)
		}
	}
	p.Legend.Top, p.Legend.Padding, p.Title.Padding = true, 4, 10
	p.X.Min, p.X.Max = math.Floor(p.X.Min), p.X.Max+0.35*(p.X.Max-p.X.Min) // room for the legend
	return p.Save(720, vg.Length(110+20*len(rows)), path)
}

// powersOfTwo labels an axis of base-2 logarithms with the numbers themselves.
func powersOfTwo(lo, hi float64) (ticks []plot.Tick) {
	for at := math.Ceil(lo); at <= hi; at++ {
		ticks = append(ticks, plot.Tick{Value: at, Label: fmt.Sprintf("%.4g×", math.Exp2(at))})
	}
	return ticks
}
