package graphio_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/skiff/skiff/sparse/graphio"
)

func ExampleReadFile() {
	roads, err := graphio.ReadFile("testdata/roads.mtx")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(roads.NumSrc, "towns")
	fmt.Println(roads.Src, "→", roads.Dst, roads.Weights)
	// Output:
	// 4 towns
	// [0 1 2 2 3] → [1 2 0 3 0] [12.5 1500.25 0.75 8 25]
}

func ExampleReadMatrixMarket() {
	// A path of three nodes. Symmetry adds the opposite of each edge.
	path, err := graphio.ReadMatrixMarket(strings.NewReader(`%%MatrixMarket matrix coordinate pattern symmetric
3 3 2
2 1
3 2`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path.Src, "→", path.Dst)
	// Output: [1 2 0 1] → [0 1 1 2]
}

func ExampleReadEdgeList() {
	flights, err := graphio.ReadEdgeList(strings.NewReader(`From;To;Hours
Oslo;New York;8,5
New York;Lima;7,75`), graphio.Relabel())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", flights.Names)
	fmt.Println(flights.Src, "→", flights.Dst, flights.Weights)
	// Output:
	// ["Oslo" "New York" "Lima"]
	// [0 1] → [1 2] [8.5 7.75]
}

func ExampleHeadings() {
	trade, err := graphio.ReadEdgeList(strings.NewReader(`year,partner,reporter,good,tonnes
2024,Peru,Chile,wine,40
2024,Chile,Peru,fish,75`), graphio.Relabel(), graphio.Headings("reporter", "partner", "tonnes", "good"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(trade.Names, trade.Src, "→", trade.Dst, trade.Weights)
	fmt.Println(trade.TypeNames, trade.Types)
	// Output:
	// [Chile Peru] [0 1] → [1 0] [40 75]
	// [wine fish] [0 1]
}

func ExampleWriteEdgeList() {
	follows := &graphio.EdgeList{NumSrc: 2, NumDst: 2, Src: []int64{0}, Dst: []int64{1}, Names: []string{"Doe, Jo", "@ann"}}
	if err := graphio.WriteEdgeList(os.Stdout, follows); err != nil {
		log.Fatal(err)
	}
	// Output:
	// source,target
	// "Doe, Jo","'@ann"
}

func ExampleWriteMatrixMarket() {
	edge := &graphio.EdgeList{NumSrc: 2, NumDst: 3, Src: []int64{0}, Dst: []int64{2}, Weights: []float64{0.5}}
	if err := graphio.WriteMatrixMarket(os.Stdout, edge); err != nil {
		log.Fatal(err)
	}
	// Output:
	// %%MatrixMarket matrix coordinate real general
	// 2 3 1
	// 1 3 0.5
}
