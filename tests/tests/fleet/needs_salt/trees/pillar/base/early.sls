app:
  tags: [early]
  early: yes
