"""Reading protocol files. It lies above the task kinds, which say what a protocol may hold."""
