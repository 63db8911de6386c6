package main

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"
)

// A goal bounds a figure of a row: its geometric mean over the inputs, unless it holds for each.
type goal struct {
	label        string
	figure       func(*measurement) float64
	bound        float64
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

var noSlower = goal{label: "worst ratio", figure: ratio(1).figure, bound: 1, each: true}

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
}

// judge needs at least one measurement.
func (g goal) judge(measured []*measurement) outcome {
	figures := make([]float64, len(measured))
	for i, m := range measured {
		figures[i] = g.figure(m)
	}
	var figure float64
	switch {
	case !g.each:
		figure = stat.GeometricMean(figures, nil)
	case g.atMost:
		figure = slices.Max(figures)
	default:
		figure = slices.Min(figures)
	}
	met := figure >= g.bound
	if g.atMost {
		met = figure <= g.bound
	}
	if !met && g.instead != nil {
		if other := g.instead.judge(measured); other.Met {
			return other
		}
	}
	return outcome{g.label, figure, g.bound, g.atMost, met}
}

func (o outcome) String() string {
	relation := map[[2]bool]string{{false, true}: "≥", {false, false}: "<", {true, true}: "≤", {true, false}: ">"}
	return fmt.Sprintf("%s %.3g %s %g", o.Label, o.Figure, relation[[2]bool{o.AtMost, o.Met}], o.Bound)
}
