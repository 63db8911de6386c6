// Kmeans clusters points by Lloyd's algorithm, with the dense primitives alone.
//
// With no flags it finds eight clouds of random points:
//
//	go run ./examples/kmeans [-points FILE.npy] [-k N] [-device NAME]
//
// It may import Skiff's public packages, and those of examples.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/skiff/skiff/linalg"
	"github.com/skiff/skiff/linalg/expr"
	"github.com/skiff/skiff/mdspan"
	"github.com/skiff/skiff/mdspan/npy"
	"github.com/skiff/skiff/resources"
)

const maxRounds = 300

func main() {
	log.SetFlags(0)
	log.SetPrefix("kmeans: ")
	path := flag.String("points", "", "a NumPy `file` with a row for each point (default: eight random clouds)")
	k := flag.Int("k", 8, "the `number` of clusters")
	device := flag.String("device", "cpu", "the `name` of the device to run on, as resources.Device takes it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q; name a file with -points", flag.Arg(0))
	}
	if err := run(os.Stdout, *path, *k, *device); err != nil {
		log.Fatal(err)
	}
}

func run(w io.Writer, path string, k int, device string) error {
	res, err := resources.New(resources.Device(device))
	if err != nil {
		return err
	}
	defer res.Close()

	points, err := load(res, path)
	if err != nil {
		return err
	}
	if k < 1 || k > points.Extent(0) {
		return fmt.Errorf("-k is %d, and must be from 1 to the number of points, %d", k, points.Extent(0))
	}
	fmt.Fprintf(w, "device: %v\npoints: %d, in %d dimensions\n", res, points.Extent(0), points.Extent(1))

	c, err := newClustering(res, points, k)
	if err != nil {
		return fmt.Errorf("-k is %d, and each point needs a distance to each centre: %w", k, err)
	}
	if err := c.spread(); err != nil {
		return err
	}
	for round, last := 1, float32(math.Inf(1)); round <= maxRounds; round++ {
		failed := cmp.Or(c.assign(), c.update())
		inertia, err := c.inertia()
		if err := cmp.Or(failed, err); err != nil {
			return err
		}
		if !(inertia <= math.MaxFloat32) {
			return fmt.Errorf("%s: a coordinate is not finite, or its square is too large for float32", path)
		}
		if inertia >= last {
			break
		}
		fmt.Fprintf(w, "round %d: inertia %.6g\n", round, inertia)
		last = inertia
	}
	sizes, err := resources.Download(res, c.counts)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "cluster sizes: %.0f\n", sizes)
	return err
}

func load(res *resources.Handle, path string) (matrix, error) {
	if path == "" {
		return clouds(res)
	}
	points, err := read[float64](res, path)
	if errors.Is(err, npy.ErrType) {
		return read[int64](res, path)
	}
	return points, err
}

func read[T mdspan.Number](res *resources.Handle, path string) (matrix, error) {
	file, err := npy.ReadFile[T](path)
	if err != nil {
		return matrix{}, err
	}
	if file.Rank() != 2 || file.Len() == 0 {
		return matrix{}, fmt.Errorf("%s: want a matrix with a row for each point, got an array of shape %v", path, file.Extents())
	}
	return centred(res, resources.Upload(res, file))
}

// centred moves the mean of the points to 0, and only then rounds them to float32. Far from 0, points would
// merge, and the terms of ‖c‖² − 2·x·c would cancel.
func centred[T mdspan.Number](res *resources.Handle, raw mdspan.View[T]) (matrix, error) {
	if err := raw.Err(); err != nil {
		return matrix{}, err
	}
	x := expr.Cast[float64](expr.Of(raw))
	mean, points := resources.Alloc[float64](res, raw.Extent(1)), resources.Alloc[float32](res, raw.Extents()...)
	return points, cmp.Or(
		linalg.Reduce(res, mean, x, linalg.PerColumn, expr.Mean),
		linalg.Map(res, points, expr.Cast[float32](x.Sub(expr.Row(mean)))),
		resources.Free(res, raw),
	)
}

// clouds returns points that fill eight unit cubes evenly, in turns.
func clouds(res *resources.Handle) (matrix, error) {
	const count, cubes, dimensions = 100_000, 8, 16
	cube := expr.Mod(expr.Index(0), expr.Const[int64](cubes))
	corner := expr.Uniform[float32](1, cube.Scale(dimensions).Add(expr.Index(1))).Scale(5)
	points := resources.Alloc[float32](res, count, dimensions)
	if err := linalg.Map(res, points, corner.Add(expr.Uniform[float32](2, expr.Offset()))); err != nil {
		return matrix{}, err
	}
	return centred(res, points)
}
