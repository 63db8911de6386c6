// Package nn trains and serves graph networks: a tape, layers, losses and optimisers, composed from linalg and sparse.
//
// Its tensors are plain views. [Params] holds those that a model learns. A [Tape] runs primitives at once, and
// remembers their formulas, so a layer of your own is a formula that is fused in both directions. One step is:
//
//	t := nn.Train(res, p, adam.Steps())
//	defer t.Close()
//	h := t.Map(expr.ReLU(expr.Of(conv1.Forward(t, x, g))))
//	loss := nn.CrossEntropy(t, conv2.Forward(t, h, g), expr.Of(labels))
//	return cmp.Or(t.Backward(loss), adam.Step(t))
//
// It may import sparse and the layers below it, but neither a back end nor unsafe.
//
// # Errors
//
// A tape keeps its first error, which names the layer and wraps one of the sentinels in package mdspan. Later calls
// do nothing but carry it on, so a step checks once. A step that fails leaves the weights and the optimiser as they were.
//
// # PyTorch
//
// Parameters have the names and shapes of a state_dict, and optimisers have PyTorch's formulas.
// [Save] and [Load] exchange safetensors files with it.
package nn
