package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
)

// The marks in a page between which its figures go.
const (
	beginMark = "<!-- written by bench/compare -page -->\n"
	endMark   = "<!-- end of what it writes -->\n"
)

// updatePage replaces the figures of a page by a summary of the run.
func (r *report) updatePage(path string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), beginMark)
	_, after, marked := strings.Cut(rest, endMark)
	if !marked {
		return fmt.Errorf("%s lacks the line %q, followed by %q", path, strings.TrimSpace(beginMark), strings.TrimSpace(endMark))
	}
	return os.WriteFile(path, []byte(before+beginMark+r.summary()+endMark+after), 0o666)
}

func (r *report) summary() string {
	var text strings.Builder
	fmt.Fprintf(&text, "`%s`\n\n%s\n\n", r.Command, r.setting())
	outside, own := split(r.Rows)
	lines := table{{"Job", "Ratio", "Worst input", "Most often the fastest peer", "Targets"}}
	for len(outside) > 0 {
		kin := familyOf(outside[0])
		var rows, others []*row
		for _, of := range outside {
			if slices.Contains(kin.rows, of.Name) {
				rows = append(rows, of)
			} else {
				others = append(others, of)
			}
		}
		lines, outside = append(lines, r.summaryLine(kin.title, rows)), others
	}
	if len(own) > 0 {
		lines = append(lines, r.summaryLine("*1-bit features, against Skiff itself*", own))
	}
	lines.markdown(&text)
	fmt.Fprintf(&text, "%s\n\n", r.conclusion())
	if costs := r.firstCalls(); len(costs) > 1 {
		fmt.Fprint(&text, "The first SpMM on a graph compiles any kernel that is new, and may build a [layout](architecture.md#layouts-of-a-large-graph) of the edges, which the graph keeps:\n\n")
		costs.markdown(&text)
	}
	if remarks := slices.Concat(r.misses(), r.Problems); len(remarks) > 0 {
		fmt.Fprintf(&text, "- %s\n\n", strings.Join(remarks, "\n- "))
	}
	return text.String()
}

func familyOf(of *row) family {
	if i := slices.IndexFunc(families, func(f family) bool { return slices.Contains(f.rows, of.Name) }); i >= 0 {
		return families[i]
	}
	return family{of.Title, []string{of.Name}}
}

func (r *report) summaryLine(title string, rows []*row) []string {
	var inputs []*measurement
	var measured []*row
	verdict, wins := r.verdict(rows[0]), map[string]int{}
	for _, of := range rows {
		if own := r.verdict(of); own != "met" {
			verdict = own
		}
		if len(of.Inputs) > 0 {
			inputs, measured = append(inputs, of.Inputs...), append(measured, of)
		}
	}
	if len(inputs) == 0 {
		return []string{title, "none", "", "", verdict}
	}
	for _, m := range inputs {
		wins[m.fastest().Name]++
	}
	least := slices.MinFunc(inputs, func(a, b *measurement) int { return cmp.Compare(a.Ratio, b.Ratio) })
	usual := slices.MaxFunc(inputs, func(a, b *measurement) int { return wins[a.fastest().Name] - wins[b.fastest().Name] })
	return []string{title, fmt.Sprintf("%.3g", meanRatio(measured)), fmt.Sprintf("%.3g", least.Ratio), usual.fastest().Name, verdict}
}

// firstCalls shows SpMM's last input on each graph, which is its widest.
func (r *report) firstCalls() table {
	t := table{{"SpMM sum on", "First call", "Later calls", "The fastest peer"}}
	for _, of := range r.Rows {
		for i, m := range of.Inputs {
			if last := i+1 == len(of.Inputs) || of.Inputs[i+1].graph() != m.graph(); of.Name == "spmm-sum" && last {
				t = append(t, []string{m.Input, duration(m.FirstCallSeconds), duration(m.Seconds), duration(m.fastest().Seconds)})
			}
		}
	}
	return t
}

func (r *report) misses() (lines []string) {
	for _, of := range r.Rows {
		var missed []string
		for _, o := range of.Outcomes {
			if r.Timed && !o.Met {
				missed = append(missed, o.String())
			}
		}
		if len(missed) > 0 {
			lines = append(lines, fmt.Sprintf("Missed by %s: %s", of.Name, strings.Join(missed, "; ")))
		}
	}
	return lines
}
