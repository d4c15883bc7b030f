//go:build long

package faults

// With ten kinds, that is 250 faults.
const defaultRounds = 25
