// Package trie finds the keys that a text starts with.
package trie

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// A Trie maps strings to ids, which are not negative.
type Trie struct {
	nodes  []node     // breadth first, so a node's children end where the next node's start
	labels string     // the byte that leads to each node
	roots  [256]int32 // the node for each first byte, or 0
}

type node struct{ children, id int32 }

const noID = -1

// New builds a trie. An empty key is never found.
func New(ids map[string]int32) *Trie {
	type pending struct{ start, end, depth int32 } // the keys under a node
	keys := slices.Sorted(maps.Keys(ids))
	queue, labels := []pending{{end: int32(len(keys))}}, []byte{0}
	t := &Trie{}
	for i := 0; i < len(queue); i++ {
		under, n := queue[i], node{children: int32(len(queue)), id: noID}
		if under.start < under.end && len(keys[under.start]) == int(under.depth) {
			n.id = ids[keys[under.start]]
			under.start++
		}
		for start, end := under.start, under.start; start < under.end; start = end {
			label := keys[start][under.depth]
			for end < under.end && keys[end][under.depth] == label {
				end++
			}
			if i == 0 {
				t.roots[label] = int32(len(queue))
			}
			queue, labels = append(queue, pending{start, end, under.depth + 1}), append(labels, label)
		}
		t.nodes = append(t.nodes, n)
	}
	t.nodes, t.labels = append(t.nodes, node{children: int32(len(queue))}), string(labels)
	return t
}

// Prefixes yields the length and the id of each key that text, which is not empty, starts with, shortest first.
func (t *Trie) Prefixes(text string) iter.Seq2[int, int32] {
	return func(yield func(int, int32) bool) {
		for at, length := t.roots[text[0]], 1; at != 0; length++ {
			n := t.nodes[at]
			if n.id != noID && !yield(length, n.id) || length == len(text) {
				return
			}
			i := strings.IndexByte(t.labels[n.children:t.nodes[at+1].children], text[length])
			if i < 0 {
				return
			}
			at = n.children + int32(i)
		}
	}
}

// Longest returns the last of Prefixes, or a length of 0.
func (t *Trie) Longest(text string) (length int, id int32) {
	for length, id = range t.Prefixes(text) {
	}
	return length, id
}
