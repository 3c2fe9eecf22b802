"""What a run needs beside its graphs: settings, the means to play, and its records."""
