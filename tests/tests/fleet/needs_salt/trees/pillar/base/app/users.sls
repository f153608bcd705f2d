ann: {shell: {{ shell }} }
