"""From a request to its reply: the chain of plugins, the attempts and the meter."""
