package model

// A candidate is a merge that was possible when it was offered.
type candidate struct {
	order uint64 // its rank, and below that the index of its left symbol
	id    int32
}

// A mergeQueue is a binary heap. container/heap would allocate for each candidate.
type mergeQueue []candidate

func (q *mergeQueue) push(c candidate) {
	*q = append(*q, c)
	heap, i := *q, len(*q)-1
	for ; i > 0 && c.order < heap[(i-1)/2].order; i = (i - 1) / 2 {
		heap[i] = heap[(i-1)/2]
	}
	heap[i] = c
}

func (q *mergeQueue) pop() candidate {
	heap, size := *q, len(*q)-1
	best, last, i := heap[0], heap[size], 0
	for child := 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && heap[child+1].order < heap[child].order {
			child++
		}
		if last.order <= heap[child].order {
			break
		}
		heap[i] = heap[child]
	}
	heap[i], *q = last, heap[:size]
	return best
}
