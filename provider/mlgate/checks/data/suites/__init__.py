"""Great Expectations suites, as data checks."""
