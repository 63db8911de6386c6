package main

import (
	"io"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/resources"
)

func TestEveryJobAgreesWithItsLoop(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			res, err := resources.New(resources.Threads(1))
			require.NoError(t, err)
			defer res.Close()
			_, err = j.prepare(res)
			require.NoError(t, err)

			idle := job{setUp: func(s *site) sides { return sides{func() error { return nil }, j.setUp(s).loop} }}
			_, err = idle.prepare(res)
			require.ErrorContains(t, err, "the loop gives", "doing nothing must not pass")
		})
	}
}

func TestCompare(t *testing.T) {
	assert.NoError(t, compare([]float32{100, 1.001}, []float32{100, 1}))
	assert.Error(t, compare([]float32{100, 1.1}, []float32{100, 1}))
	assert.Error(t, compare([]float64{math.NaN()}, []float64{1}))
	assert.Error(t, compare([]int64{1<<62 + 1}, []int64{1 << 62}))
}

func TestTargets(t *testing.T) {
	assert.NoError(t, vectorTarget.judge(0.9, 3))
	assert.ErrorContains(t, vectorTarget.judge(0.89, 3), "worst")
	assert.ErrorContains(t, vectorTarget.judge(0.9, 2.99), "mean")
}

func TestOnlyMustPickAJob(t *testing.T) {
	assert.ErrorContains(t, run(io.Discard, "no such job"), "matches")
	assert.ErrorContains(t, run(io.Discard, "("), "-only")
}
