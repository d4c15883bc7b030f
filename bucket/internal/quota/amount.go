package quota

// Amount is a quantity of two things that run out separately: bytes, and a count. That is of objects for a bucket, and
// of files for a volume.
type Amount struct{ Bytes, Count int64 }

func (a Amount) plus(b Amount) Amount { return Amount{a.Bytes + b.Bytes, a.Count + b.Count} }

func (a Amount) minus(b Amount) Amount { return Amount{a.Bytes - b.Bytes, a.Count - b.Count} }
