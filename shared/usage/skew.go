package usage

import "time"

// skewTolerance is how far a clock may seem to move before it is believed. Following the noise of each measurement would
// make old samples look new.
const skewTolerance = 3 * time.Second

// skewRange bounds how far a server's clock is ahead of ours.
type skewRange struct{ least, most time.Duration }

// measureSkew takes a reply's Date header, which drops the fraction of a second. The server wrote it at some time between
// sent and received, and on a busy machine those can be far apart.
func measureSkew(date, sent, received time.Time) skewRange {
	return skewRange{least: date.Sub(received), most: date.Add(time.Second).Sub(sent)}
}

// nextSkew keeps the known skew unless the report rules it out. It then takes the most that the report allows, which can
// only make samples look older: one that looks too new could pass for a sample from after a resize.
func nextSkew(known time.Duration, report Report) time.Duration {
	if (report.Skew - known).Abs() <= report.skewMargin+skewTolerance {
		return known
	}
	return report.Skew + report.skewMargin
}
