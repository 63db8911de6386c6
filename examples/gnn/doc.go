// Package gnn trains graph neural networks on Skiff's public API.
//
// A layer is a function that adds its forward and backward pass to a [Net], and returns its output:
//
//	h := gnn.GCN(net, gnn.Dropout(net, features, nil, 0.5), g, 16)
//	scores := gnn.GCN(net, gnn.Dropout(net, h, expr.ReLU, 0.5), g, classes)
//
// [Models] holds three such networks, and a [Trainer] fits one to a [Problem].
//
// Deprecated: Use package nn, whose tape derives the backward pass.
//
// It may import Skiff's public packages, and those of examples.
package gnn
