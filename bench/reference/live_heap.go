// Workloads with a large live heap.
package main

func init() {
	workloads["gc_persistent"] = gcPersistent
	workloads["gc_old_data"] = gcOldData
	workloads["gc_graph"] = gcGraph
	workloads["gc_interpreter"] = gcInterpreter
}

const heapWorkers = 2

// measureHeap runs body(worker, seed), which performs opCount operations, on each worker.
func measureHeap(workload string, opCount int, body func(worker int, random uint64)) {
	wallAndCPU(workload, heapWorkers*opCount, func() {
		each(heapWorkers, func(worker int) { body(worker, uint64(worker+1)) })
	})
	report(workload+".peak", statusBytes("VmHWM")/(1<<20), "MiB")
}

type sumNode struct {
	left, right *sumNode
	sum         int
}

func makeSumTree(depth int) *sumNode {
	if depth == 0 {
		return &sumNode{}
	}
	return &sumNode{makeSumTree(depth - 1), makeSumTree(depth - 1), 0}
}

func incrementLeaf(root *sumNode, path uint64) *sumNode {
	if root.left == nil {
		return &sumNode{nil, nil, root.sum + 1}
	}
	if path%2 == 0 {
		return &sumNode{incrementLeaf(root.left, path/2), root.right, root.sum + 1}
	}
	return &sumNode{root.left, incrementLeaf(root.right, path/2), root.sum + 1}
}

// gcPersistent has each worker update random leaves of a persistent tree of half a million nodes,
// by copying the path to them.
func gcPersistent() {
	const depth = 18
	updateCount := scaled(1_000_000)
	var roots [heapWorkers]*sumNode
	each(heapWorkers, func(worker int) { roots[worker] = makeSumTree(depth) })
	measureHeap("gc_persistent", updateCount, func(worker int, random uint64) {
		root := roots[worker]
		roots[worker] = nil
		for range updateCount {
			random = xorshift(random)
			root = incrementLeaf(root, random)
		}
		expect(root.left.sum+root.right.sum, updateCount)
		roots[worker] = root
	})
}

type listNode struct {
	next  *listNode
	value int
}

// gcOldData builds and drops lists of 100 nodes beside a tree of four million nodes that does not
// change.
func gcOldData() {
	const depth, length = 21, 100
	listCount := scaled(400_000)
	kept := grow(depth)
	measureHeap("gc_old_data", listCount, func(int, uint64) {
		for range listCount {
			var head *listNode
			for value := range length {
				head = &listNode{head, value}
			}
			sum := 0
			for node := head; node != nil; node = node.next {
				sum += node.value
			}
			expect(sum, length*(length-1)/2)
		}
	})
	expect(kept.count(), 1<<(depth+1)-1)
}

type vertex struct{ edges [4]*edge }

type edge struct {
	target      *vertex
	targetIndex int
}

// gcGraph has each worker replace random edges of a cyclic graph with 250,000 vertices and a
// million edges.
func gcGraph() {
	vertexCount, rewireCount := scaled(250_000), scaled(5_000_000)
	var graphs [heapWorkers][]*vertex
	each(heapWorkers, func(worker int) {
		vertices := make([]*vertex, vertexCount)
		graphs[worker] = vertices
		for i := range vertices {
			vertices[i] = &vertex{}
		}
		for i, source := range vertices {
			for k := range source.edges {
				source.edges[k] = &edge{source, i}
			}
		}
	})
	measureHeap("gc_graph", rewireCount, func(worker int, random uint64) {
		vertices := graphs[worker]
		for range rewireCount {
			random = xorshift(random)
			target := int((random >> 32) % uint64(vertexCount))
			vertices[(random>>2)%uint64(vertexCount)].edges[random%4] = &edge{vertices[target], target}
		}
		for _, source := range vertices {
			if first := source.edges[0]; first.target != vertices[first.targetIndex] {
				expect(0, 1)
			}
		}
	})
}

type box struct{ value int }

type scope struct {
	variable *box
	outer    *scope
}

type operation uint8

const (
	opVariable operation = iota
	opAdd
	opLet
)

type expression struct {
	kind        operation
	left, right *expression
}

type function struct {
	body   *expression
	result *box
}

func makeExpression(depth int) *expression {
	if depth == 0 {
		return &expression{kind: opVariable}
	}
	kind := opAdd
	if depth%3 == 0 {
		kind = opLet
	}
	return &expression{kind, makeExpression(depth - 1), makeExpression(depth - 1)}
}

func evaluate(node *expression, innermost *scope) *box {
	if node.kind == opVariable {
		return innermost.variable
	}
	left := evaluate(node.left, innermost)
	if node.kind == opLet {
		return evaluate(node.right, &scope{left, innermost})
	}
	return &box{left.value + evaluate(node.right, innermost).value}
}

// gcInterpreter has a tree-walking interpreter with boxed values and linked scopes evaluate random
// functions of a program with two million nodes, and keep the last result of each.
func gcInterpreter() {
	const depth = 6
	functionCount, callCount := scaled(8_000), scaled(300_000)
	var programs [heapWorkers][]function
	each(heapWorkers, func(worker int) {
		programs[worker] = make([]function, functionCount)
		for i := range functionCount {
			programs[worker][i].body = makeExpression(depth)
		}
	})
	measureHeap("gc_interpreter", callCount, func(worker int, random uint64) {
		for i := range callCount {
			random = xorshift(random)
			called := &programs[worker][random%uint64(functionCount)]
			called.result = evaluate(called.body, &scope{&box{i}, nil})
			expect(called.result.value, 4096*i)
		}
	})
}
