X[t,d] = E[ids[t],d] + pad(E[t-1,d]) for t < 2
S[q,k] = X[q,d] * X[k,d] / sqrt(size(d))
P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
