package main

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A goal bounds a figure of a row: its geometric mean over the inputs, unless it holds for each.
type goal struct {
	label        string
	figure       func(*measurement) float64
	bound        float64
	boundOnSmall float64 // if not 0, it replaces bound for each input on the small graph
	atMost, each bool

	rivals   []string // the peers that the figure is about, if not all
	baseline string   // a row of Skiff's that the figure needs timed in the same turns
	overhead bool     // whether the figure needs the cost of a call to the host

	instead *goal // one that will do if this is missed, or nil
}

func (g goal) or(instead goal) goal {
	g.instead = &instead
	return g
}

const ratioLabel = "ratio"

func ratio(least float64) goal {
	return goal{label: ratioLabel, figure: func(m *measurement) float64 { return m.Ratio }, bound: least}
}

func worst(least, onSmall float64) goal {
	return goal{label: "worst ratio", figure: ratio(1).figure, bound: least, boundOnSmall: onSmall, each: true}
}

// A call on the small graph lasts microseconds.
var noSlower = worst(1, 0.9)

func ratioOver(name string, least float64, rivals ...string) goal {
	return goal{label: "ratio over " + name, bound: least, rivals: rivals, figure: func(m *measurement) float64 {
		return m.fastest(rivals...).Seconds / m.Seconds
	}}
}

func bandwidth(least float64) goal {
	return goal{label: "share of bandwidth", figure: func(m *measurement) float64 { return m.Share }, bound: least}
}

func within(factor float64, row string) goal {
	return goal{label: "time over " + row, bound: factor, atMost: true, baseline: row, figure: func(m *measurement) float64 {
		return m.Seconds / m.BaselineSeconds
	}}
}

var noAllocation = goal{label: "allocations", atMost: true, each: true, overhead: true, figure: func(m *measurement) float64 {
	return m.Allocations
}}

func hostMicroseconds(most float64) goal {
	return goal{label: "µs of host time", bound: most, atMost: true, overhead: true, figure: func(m *measurement) float64 {
		return 1e6 * m.HostSeconds
	}}
}

// An outcome is a goal with the figure that was reached.
type outcome struct {
	Label  string  `json:"label"`
	Figure float64 `json:"figure"`
	Bound  float64 `json:"bound"`
	AtMost bool    `json:"atMost,omitempty"`
	Met    bool    `json:"met"`
	Input  string  `json:"input,omitempty"` // the one with the least margin, if the goal holds for each
}

// judge needs at least one measurement.
func (g goal) judge(measured []*measurement) outcome {
	outcomes, figures := make([]outcome, len(measured)), make([]float64, len(measured))
	for i, m := range measured {
		figures[i] = g.figure(m)
		outcomes[i] = outcome{Label: g.label, Figure: figures[i], Bound: g.bound, AtMost: g.atMost, Input: m.Input}
		if m.graph() == smallGraph && g.boundOnSmall > 0 {
			outcomes[i].Bound = g.boundOnSmall
		}
	}
	o := outcome{Label: g.label, Figure: stat.GeometricMean(figures, nil), Bound: g.bound, AtMost: g.atMost}
	if g.each {
		o = slices.MinFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.margin(), b.margin()) })
	}
	if o.Met = o.margin() >= 0; !o.Met && g.instead != nil {
		if other := g.instead.judge(measured); other.Met {
			return other
		}
	}
	return o
}

func (o outcome) margin() float64 {
	if o.AtMost {
		return o.Bound - o.Figure
	}
	return o.Figure - o.Bound
}

func (o outcome) String() string {
	relation := map[[2]bool]string{{false, true}: "≥", {false, false}: "<", {true, true}: "≤", {true, false}: ">"}
	text := fmt.Sprintf("%s %.3g %s %g", o.Label, o.Figure, relation[[2]bool{o.AtMost, o.Met}], o.Bound)
	if o.Input != "" && !o.Met {
		text += " on " + o.Input
	}
	return text
}
