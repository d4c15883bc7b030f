package topology

// HasTriedEveryBlock is for the tests of package topology_test, which cannot be in this one: topologytest imports it.
var HasTriedEveryBlock = hasTriedEveryBlock
