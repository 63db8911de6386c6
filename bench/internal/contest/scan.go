package contest

import (
	"github.com/skiff/skiff/bench/internal/inputs"
	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
)

// Scans returns the cases of running sums: along one line of all the elements of a shape, and along the rows of each.
func Scans(sizes inputs.Sizes) []Case {
	line := inputs.Shape{Rows: 1, Cols: sizes.Shapes[0].Len()}
	all := cases([]row[dense]{{"scan", scanRows}}, line.String(), denseInput(line))
	for _, shape := range sizes.Shapes {
		all = append(all, cases([]row[dense]{{"row-scan", scanRows}}, shape.String(), denseInput(shape))...)
	}
	return all
}

func scanRows(d dense) Contest {
	out := d.output(d.Rows, d.Cols)
	return Contest{
		Skiff: func() error { return linalg.Scan(d.res, out.view, d.x.leaf(), linalg.PerRow, expr.Sum) },
		plain: eachRow(d.x, func(i int, row []float32) {
			total, sums := 0.0, out.row(i)[:len(row)]
			for j, v := range row {
				total += float64(v)
				sums[j] = float32(total)
			}
		}),
	}.streaming(Copying, out, d.x)
}
