// Package order sorts things that need each other.
package order

import (
	"container/heap"
	"sort"
)

// ByNeeds returns the indexes of items, each after those that it needs and otherwise in the order given. It
// ignores a need that names no item. circular are those in a circle of needs, and those that need one of them.
func ByNeeds[T any](items []T, describe func(T) (name string, needs []string)) (sorted, circular []int) {
	indexes := map[string]int{}
	for i, item := range items {
		name, _ := describe(item)
		indexes[name] = i
	}
	unmet, neededBy, free := make([]int, len(items)), make([][]int, len(items)), &lowestFirst{}
	for i, item := range items {
		_, needs := describe(item)
		for _, name := range needs {
			if needed, exists := indexes[name]; exists {
				unmet[i], neededBy[needed] = unmet[i]+1, append(neededBy[needed], i)
			}
		}
		if unmet[i] == 0 {
			heap.Push(free, i)
		}
	}
	for free.Len() > 0 {
		next := heap.Pop(free).(int)
		sorted = append(sorted, next)
		for _, i := range neededBy[next] {
			if unmet[i]--; unmet[i] == 0 {
				heap.Push(free, i)
			}
		}
	}
	for i, count := range unmet {
		if count > 0 {
			circular = append(circular, i)
		}
	}
	return sorted, circular
}

// Pick returns the items at those indexes.
func Pick[T any](items []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = items[index]
	}
	return picked
}

type lowestFirst struct{ sort.IntSlice }

func (h *lowestFirst) Push(index any) { h.IntSlice = append(h.IntSlice, index.(int)) }

func (h *lowestFirst) Pop() any {
	last := h.IntSlice[h.Len()-1]
	h.IntSlice = h.IntSlice[:h.Len()-1]
	return last
}
